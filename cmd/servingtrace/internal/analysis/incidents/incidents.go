// Package incidents finds the stretches of a recording in which latency left its usual range.
// docs/reports.md states the rules: keep the two alike.
package incidents

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

type value = records.Value

const (
	// longestLull is how long latency may be back in range within one incident.
	longestLull = int64(2 * time.Second)
	// leastLostMs is the delay, summed over requests, below which a stretch is no incident.
	leastLostMs = 2000
	// briefMs is how long the pace may be raised by prefill whose stalls are in range.
	briefMs = 5000
	// openingBurst is how soon after a host's first request a benchmark has sent its first wave.
	openingBurst = int64(time.Second)
)

// Incident is a stretch in which latency was out of its usual range.
type Incident struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	// Ongoing is whether it lasted until the recording ended.
	Ongoing bool     `json:"ongoing"`
	Hosts   []string `json:"hosts"`
	// Requests counts those that it delayed, and Lost is their delay in sum.
	Requests int    `json:"requests"`
	Lost     value  `json:"request_time_lost_ms"`
	Cause    string `json:"cause"`
	// Behind is the tenant, or else the model, and BehindID the request, that caused at least half of it.
	Behind   string   `json:"behind,omitempty"`
	BehindID string   `json:"behind_request,omitempty"`
	Title    string   `json:"title"`
	Evidence []string `json:"evidence"`
	// Example is the trace of the request that it delayed most, if that is known.
	Example pcommon.TraceID `json:"-"`
}

// Duration returns its length.
func (i Incident) Duration() records.Value { return records.Milliseconds(int64(i.End.Sub(i.Start))) }

// stretch is a run of samples that are out of range.
type stretch struct {
	records.Interval
	samples []sample
	cause   string
	// slowness is how many times as long as like steps its steps took.
	slowness value
}

// Of returns the recording's incidents, the costliest first.
func Of(rec *records.Recording) []Incident {
	hosts := byHost(rec)
	byCause := map[string][]stretch{}
	for _, name := range slices.Sorted(maps.Keys(hosts)) {
		for _, s := range hosts[name].stretches() {
			byCause[s.cause] = append(byCause[s.cause], s)
		}
	}
	found := []Incident{}
	culprits := newCulprits(rec)
	for _, stretches := range byCause {
		// What strikes several hosts at once, for one reason, is one incident.
		for _, s := range merge(stretches) {
			found = append(found, s.describe(rec, culprits))
		}
	}
	slices.SortFunc(found, func(a, b Incident) int {
		return cmp.Or(cmp.Compare(b.Lost, a.Lost), a.Start.Compare(b.Start), cmp.Compare(a.Cause, b.Cause))
	})
	return found
}

// host has a usual range of its own, since hosts can differ in model and hardware.
type host struct {
	name       string
	requests   []*records.Request
	schedulers []*records.Scheduler
	restarts   []records.Restart
}

func byHost(rec *records.Recording) map[string]*host {
	hosts := map[string]*host{}
	named := func(name string) *host {
		if hosts[name] == nil {
			hosts[name] = &host{name: name}
		}
		return hosts[name]
	}
	for _, r := range rec.Requests {
		h := named(r.Host)
		h.requests = append(h.requests, r)
	}
	for _, scheduler := range rec.Schedulers {
		h := named(scheduler.Host)
		h.schedulers = append(h.schedulers, scheduler)
	}
	for _, restart := range rec.Restarts() {
		h := named(restart.Host)
		h.restarts = append(h.restarts, restart)
	}
	return hosts
}

func (h *host) stretches() []stretch {
	samples := slices.Concat(waiting.outOfRange(waits(h.requests)), pausing.outOfRange(pauses(h.requests)))
	for _, scheduler := range h.schedulers {
		samples = append(samples, pacing.outOfRange(slices.Values(stepPaces(scheduler.Steps)))...)
	}
	if len(h.schedulers) == 0 {
		samples = append(samples, pacing.outOfRange(slices.Values(requestPaces(h.requests)))...)
	}
	var stretches []stretch
	for _, s := range samples {
		s.host = h
		stretches = append(stretches, stretch{Interval: s.Interval, samples: []sample{s}})
	}
	stretches = slices.DeleteFunc(merge(stretches), func(s stretch) bool {
		return s.lost() < leastLostMs || h.opensWith(s)
	})
	if len(stretches) > 0 {
		usual := usualSteps(h.schedulers, samples)
		for i := range stretches {
			stretches[i].diagnose(usual)
		}
	}
	return append(slices.DeleteFunc(stretches, stretch.isUsualStall), h.hangs()...)
}

// hangs needs no usual range: a hang is an incident however much of the recording it takes.
func (h *host) hangs() (found []stretch) {
	for _, r := range h.requests {
		if r.Hang != nil {
			wait := records.Interval{Start: max(r.Start, r.Hang.Start), End: r.End}
			found = append(found, stretch{
				Interval: wait, cause: records.EngineStopped,
				samples: []sample{{Interval: wait, kind: waiting, ms: wait.Duration(), times: 1, request: r, host: h}},
			})
		}
	}
	return merge(found)
}

// isUsualStall is for a server on which long prompts are common.
// One of them raises a second's pace far, though its stall is in range.
func (s stretch) isUsualStall() bool {
	return s.cause == semconv.Interference && len(s.of(pacing)) == len(s.samples) && s.Duration() < briefMs
}

// opensWith reports whether a stretch is only the first wave of a benchmark, or a cold start.
func (h *host) opensWith(s stretch) bool {
	if len(h.requests) == 0 {
		return false
	}
	opening := h.requests[0].Start + openingBurst
	var early, all int
	for _, wait := range s.of(waiting) {
		all++
		if wait.Start < opening {
			early++
		}
	}
	return 2*early > all
}

// merge joins the stretches that overlap, or have only a lull between them.
func merge(stretches []stretch) (merged []stretch) {
	slices.SortStableFunc(stretches, func(a, b stretch) int { return cmp.Compare(a.Start, b.Start) })
	for _, s := range stretches {
		if len(merged) == 0 || s.Start > merged[len(merged)-1].End+longestLull {
			merged = append(merged, s)
			continue
		}
		last := &merged[len(merged)-1]
		last.Extend(s.Start, s.End)
		last.samples = append(last.samples, s.samples...)
		last.slowness = max(last.slowness, s.slowness)
	}
	return merged
}

func (s stretch) of(kind signal) []sample {
	return slices.DeleteFunc(slices.Clone(s.samples), func(one sample) bool { return one.kind != kind })
}

// lost counts pauses or pace, whichever is more, since a stall shows in both.
func (s stretch) lost() value {
	return lostIn(s.of(waiting)) + max(lostIn(s.of(pausing)), lostIn(s.of(pacing)))
}

func lostIn(samples []sample) value { return records.Sum(samples, sample.lost) }

package predict

import (
	"cmp"
	"errors"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/simulate"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// LearnLoad returns a model that has only Load, Recorded and Assumptions, for sending the load to a real
// server. The recording need have no steps. Of the methods, only Check and LoadWith are of use.
func LearnLoad(rec *records.Recording) (*Model, error) {
	m := &Model{}
	requests := m.takeLoad(rec)
	if len(requests) == 0 {
		return nil, errors.New("the recording has no request whose prompt and output have known lengths")
	}
	if m.guessedPrefixes {
		m.assume(guessedPrefixes)
	}
	m.Recorded = recordedFigures(requests, m.Load)
	return m, nil
}

// replayable leaves out the requests whose lengths are not known, and those that got no token.
func replayable(rec *records.Recording) []*records.Request {
	return slices.DeleteFunc(slices.Clone(rec.Requests), func(r *records.Request) bool {
		return r.InputTokens().Or(0) < 1 || r.OutputTokens().Or(0) < 1 || r.Role != ""
	})
}

func loadOf(requests []*records.Request) (load simulate.Load, guessedPrefixes bool) {
	load.Requests = slices.Grow(load.Requests, len(requests))
	for _, r := range requests {
		load.Requests = append(load.Requests, simulate.Request{
			Arrival:         seconds(r.Start - requests[0].Start),
			Prompt:          int(r.InputTokens()),
			Output:          int(r.OutputTokens()),
			MaxOutput:       r.MaxTokens,
			Cut:             r.Partial || r.CutShort(),
			Interrupted:     interrupted(r),
			FirstTokenDelay: float64(r.Get(measure.FirstTokenDelay).Or(0)) / 1000,
			Egress:          egress(r),
			Handover:        handover(r),
		})
	}
	load.Users, load.Think = findClosedLoop(requests)
	return load, setPrefixes(&load, requests)
}

// takeLoad returns the recorded requests that are in the load, in its order.
func (m *Model) takeLoad(rec *records.Recording) []*records.Request {
	requests := replayable(rec)
	m.Load, m.guessedPrefixes = loadOf(requests)
	if left := len(rec.Requests) - len(requests); left > 0 {
		m.assume("%d of %d requests are left out: they got no token, or were not recorded in full.", left, len(rec.Requests))
	}
	return requests
}

func seconds(nanoseconds int64) float64 { return float64(nanoseconds) / 1e9 }

func interrupted(r *records.Request) bool {
	byFrontEnd := r.Outcome == semconv.Aborted || r.Outcome == semconv.Stopped
	return byFrontEnd && r.Get(measure.Steps) > r.OutputTokens()
}

func egress(r *records.Request) float64 {
	if len(r.Phases) == 0 || r.Phases[len(r.Phases)-1].Name != semconv.Egress {
		return 0
	}
	last := r.Phases[len(r.Phases)-1]
	return seconds(last.End - last.Start)
}

// handover returns the time from the end of a disaggregated request's prefill until the decode
// instance had its KV cache.
func handover(r *records.Request) float64 {
	prefill := slices.IndexFunc(r.Phases, func(p records.Interval) bool { return p.Name == semconv.Prefill })
	if r.PrefillHost == "" || prefill < 0 {
		return 0
	}
	from, ready := r.Phases[prefill].End, r.Phases[prefill].End
	for _, phase := range r.Phases[prefill+1:] {
		switch phase.Name {
		case semconv.Prefill, semconv.Decode:
			return max(seconds(ready-from), 0)
		case semconv.Ingress, semconv.KVTransfer:
			ready = phase.End
		}
	}
	return 0
}

// entryHost returns the host whose scheduler got the request first.
func entryHost(r *records.Request) string {
	if r.PrefillHost != "" {
		return r.PrefillHost
	}
	return r.Host
}

// learnIngress sets how long each request took to reach its scheduler. The recorded ingress is too long,
// since it holds the wait for the running step. The request was ready some time between the pass that
// missed it and the moment that it was queued, so it gets the usual delay, moved into those bounds.
func (m *Model) learnIngress(requests []*records.Request) {
	byHost := map[string][]*records.Scheduler{}
	for _, scheduler := range m.Pools[0].schedulers {
		byHost[scheduler.Host] = append(byHost[scheduler.Host], scheduler)
	}
	least, most := make([]float64, len(requests)), make([]float64, len(requests))
	for i, r := range requests {
		if len(r.Phases) == 0 || r.Phases[0].Name != semconv.Ingress {
			continue
		}
		queued := r.Phases[0].End
		most[i] = seconds(queued - r.Start)
		if schedulers := byHost[entryHost(r)]; len(schedulers) == 1 {
			least[i] = max(seconds(lastPassBefore(schedulers[0].Steps, queued)-r.Start), 0)
		}
	}
	// The median of all bounds is the delay that lies outside them by the least in sum.
	bounds := slices.Concat(least, most)
	slices.Sort(bounds)
	usual := bounds[len(bounds)/2]
	for i := range requests {
		m.Load.Requests[i].Ingress = min(max(usual, least[i]), most[i])
	}
	m.keepQueueOrder(most)
}

// keepQueueOrder delays a request that would overtake one that was queued before it.
func (m *Model) keepQueueOrder(recordedIngress []float64) {
	requests := m.Load.Requests
	order := make([]int, len(requests))
	for i := range order {
		order[i] = i
	}
	queued := func(i int) float64 { return requests[i].Arrival + recordedIngress[i] }
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(queued(a), queued(b)) })
	const moment = 1e-7
	var ready float64
	for _, i := range order {
		r := &requests[i]
		r.Ingress = min(max(r.Ingress, ready+moment-r.Arrival), recordedIngress[i])
		ready = r.Arrival + r.Ingress
	}
}

// lastPassBefore returns the start of the last step that began before a time, or zero.
func lastPassBefore(steps []*records.Step, at int64) int64 {
	after, _ := slices.BinarySearchFunc(steps, at, func(s *records.Step, at int64) int { return cmp.Compare(s.Start, at) })
	if after == 0 {
		return 0
	}
	return steps[after-1].Start
}

// learnRouting keeps each request on its replica, unless a balancer chose that by the schedulers' load.
func (m *Model) learnRouting(rec *records.Recording, requests []*records.Request) {
	pool := m.Pools[0]
	if len(m.Pools) > 1 || pool.Replicas == 1 {
		return
	}
	replicas := map[string]int{}
	for i, scheduler := range pool.schedulers {
		replicas[scheduler.Host] = i
	}
	shareHosts := len(replicas) < pool.Replicas
	if shareHosts && !m.Engine.Scheduling.DealsInTurn {
		m.routing = simulate.LeastBusy
		m.assume("Each request goes to the least busy scheduler.")
		return
	}
	m.routing = simulate.AsRecorded
	for i, r := range requests {
		m.Load.Requests[i].Replica = replicas[r.Host]
		if shareHosts {
			m.Load.Requests[i].Replica = max(slices.Index(pool.schedulers, rec.SchedulerFor(r.Scheduler)), 0)
		}
	}
}

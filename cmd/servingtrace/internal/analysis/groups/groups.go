// Package groups splits the requests by model, tenant or host, and says what each group got and took.
package groups

import (
	"cmp"
	"errors"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/slo"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

const (
	// maxGroups bounds the memory, since clients choose the names. Later ones are counted as Others.
	maxGroups = 1000
	// Others names the groups beyond maxGroups.
	Others = "(others)"
	// None names the requests whose files do not give the key.
	None = "(none)"
)

// Key is a flag that says what to group by. It is empty for no groups.
type Key string

var keys = map[Key]func(*records.Request) string{
	"model":  func(r *records.Request) string { return r.Model },
	"tenant": func(r *records.Request) string { return r.Tenant },
	"host":   hostsOf,
}

// hostsOf names both hosts of a disaggregated request, since its figures are of both.
func hostsOf(r *records.Request) string {
	if r.PrefillHost == "" || r.PrefillHost == r.Host {
		return r.Host
	}
	return r.PrefillHost + " > " + r.Host
}

func (k *Key) String() string { return string(*k) }

// Type implements pflag.Value.
func (*Key) Type() string { return "key" }

// Set implements pflag.Value.
func (k *Key) Set(text string) error {
	if keys[Key(text)] == nil {
		return errors.New("expected model, tenant or host")
	}
	*k = Key(text)
	return nil
}

// inBatch lists the parts of the budget in which a request has a place in the batch.
var inBatch = []string{
	semconv.Prefill, semconv.Decode, semconv.Interference, semconv.SharedSteps,
	semconv.SlowSteps, semconv.Recompute, semconv.BetweenSteps,
}

// Tally accumulates the groups.
type Tally struct {
	key    Key
	groups map[string]*group
}

type group struct {
	requests                        int
	firstToken, eachToken, endToEnd records.Series
	// slotTime is the time in the batch, and cacheTime that multiplied by the tokens held.
	slotTime, cacheTime, costToOthers records.Value
	verdicts                          slo.Tally
}

// NewTally returns an empty tally for a key that was set.
func NewTally(key Key) *Tally { return &Tally{key: key, groups: map[string]*group{}} }

// Add counts a request. The verdict is zero without an SLO.
func (t *Tally) Add(r *records.Request, verdict slo.Verdict) {
	name := cmp.Or(keys[t.key](r), None)
	if t.groups[name] == nil && len(t.groups) >= maxGroups {
		name = Others
	}
	if t.groups[name] == nil {
		t.groups[name] = &group{costToOthers: records.Unknown}
	}
	g := t.groups[name]
	g.requests++
	g.firstToken.Add(r.FirstToken())
	g.eachToken.Add(r.Get(measure.TimePerOutputToken))
	g.endToEnd.Add(r.Get(measure.EndToEnd))
	// A request without a cost caused none, if its steps were recorded.
	if cost := r.Get(measure.CostToOthers); cost.Known() || r.Get(measure.Steps).Known() {
		g.costToOthers = g.costToOthers.Or(0) + cost.Or(0)
	}
	g.verdicts.Add(r, verdict)

	running := records.Sum(inBatch, r.TimeIn)
	g.slotTime += running
	// The output grows evenly, so on average half of it is held.
	g.cacheTime += running * (r.InputTokens() + r.OutputTokens().Or(0)/2).Or(0)
}

// Table is "groups" in summary.json.
type Table struct {
	By Key `json:"by"`
	// Rows has the group that took most of the batch first.
	Rows []Row `json:"rows"`
}

// Row is one group. Its shares are from 0 to 1.
type Row struct {
	Name       string              `json:"name"`
	Requests   int                 `json:"requests"`
	FirstToken records.Percentiles `json:"time_to_first_token_ms"`
	EachToken  records.Percentiles `json:"time_per_output_token_ms"`
	EndToEnd   records.Percentiles `json:"end_to_end_ms"`
	SlotShare  records.Value       `json:"batch_slot_share"`
	CacheShare records.Value       `json:"kv_cache_share"`
	// CostToOthers is summed over the requests that were delayed, which may be of the same group.
	CostToOthers records.Value `json:"cost_to_others_ms"`
	// Met is unknown without an SLO.
	Met records.Value `json:"slo_met"`
}

// Table returns the groups as they stand.
func (t *Tally) Table() *Table {
	var slotTime, cacheTime records.Value
	for _, g := range t.groups {
		slotTime += g.slotTime
		cacheTime += g.cacheTime
	}
	table := &Table{By: t.key, Rows: []Row{}}
	for name, g := range t.groups {
		table.Rows = append(table.Rows, Row{
			Name: name, Requests: g.requests,
			FirstToken: g.firstToken.Percentiles(), EachToken: g.eachToken.Percentiles(), EndToEnd: g.endToEnd.Percentiles(),
			SlotShare: g.slotTime / slotTime, CacheShare: g.cacheTime / cacheTime,
			CostToOthers: g.costToOthers, Met: g.verdicts.Met(),
		})
	}
	slices.SortFunc(table.Rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(b.SlotShare, a.SlotShare), cmp.Compare(a.Name, b.Name))
	})
	return table
}

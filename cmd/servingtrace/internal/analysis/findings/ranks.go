package findings

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/experts"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/operators"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/engine"
)

const (
	leastHotRatio = 3
	// With fewer tokens for each expert, chance alone makes one hot.
	leastMeanTokens = 20
	mostHotNamed    = 5

	// The others' further wait must be this much of their communication, and of their device's busy time.
	leastShareOfCommunication = 0.25
	leastShareOfBusyTime      = 0.05
	leastComparedSteps        = 3
)

type hotExpert struct {
	*experts.Expert
	model *experts.Model
	// share is of its layer's tokens, and ratio to the mean of the layer's experts.
	share, ratio value
}

func (a analysis) hotExpert() *Finding {
	var hot []hotExpert
	for _, model := range a.Experts {
		for _, layer := range model.ByLayer() {
			hot = append(hot, hotExpertsOf(model, layer)...)
		}
	}
	if len(hot) == 0 {
		return nil
	}
	slices.SortStableFunc(hot, func(a, b hotExpert) int { return cmp.Compare(b.ratio, a.ratio) })
	found := &Finding{
		Kind: "hot_expert", Title: "Some experts get far more tokens than the others", Share: records.Unknown,
		Try: "Every rank waits for the busiest one in each layer. Give these experts replicas on other ranks, " +
			"with the engine's expert load balancing. experts.csv has every expert's load.",
	}
	for _, h := range hot[:min(len(hot), mostHotNamed)] {
		busiest := h.Busiest()
		found.note("In layer %d, expert %d got %s of the tokens, %s times the mean. %s of those ran on rank %d (%s), "+
			"which had %s times the mean load of the ranks in that layer.",
			h.Layer, h.Number, h.share.Percent(), h.ratio.Short(), (value(busiest.Tokens) / value(h.Tokens)).Percent(),
			busiest.Number, records.Process{Host: busiest.Host, PID: busiest.PID}, h.rankRatio().Short())
	}
	if len(hot) > mostHotNamed {
		found.note("%d more have at least %d times their layer's mean.", len(hot)-mostHotNamed, leastHotRatio)
	}
	return found
}

func hotExpertsOf(model *experts.Model, layer []*experts.Expert) (hot []hotExpert) {
	tokens := records.Gather(layer, func(e *experts.Expert) value { return value(e.Tokens) })
	mean := tokens.Mean()
	for _, e := range layer {
		ratio := value(e.Tokens) / mean
		if e.Number != experts.UnknownExpert && mean >= leastMeanTokens && ratio >= leastHotRatio {
			hot = append(hot, hotExpert{Expert: e, model: model, share: value(e.Tokens) / tokens.Sum(), ratio: ratio})
		}
	}
	return hot
}

func (h hotExpert) rankRatio() value {
	load := func(r *experts.Rank) value { return value(r.TokensByLayer(h.model.Layers, experts.Phases...)[h.Layer]) }
	return load(h.Busiest().Rank) / records.Gather(h.model.Ranks, load).Mean()
}

// unevenRanks prefers the devices' own times, which show who waits for whom.
func (a analysis) unevenRanks() *Finding { return cmp.Or(a.awaitedRank(), a.slowWorker()) }

// awaitedRank finds the rank that spends least time in communication: it comes last, so it has no one to wait for.
func (a analysis) awaitedRank() *Finding {
	waits, busy := map[*operators.Rank]value{}, map[*operators.Rank]value{}
	for _, r := range a.Operators {
		waits[r] = records.Gather(r.Samples, func(s operators.Step) value { return value(1000 * s.Communication) }).Median()
		busy[r] = records.Gather(r.Samples, func(s operators.Step) value { return value(1000 * s.Busy) }).Median()
	}
	var found *Finding
	var longest value
	for _, slow := range a.Operators {
		// Ranks with very different numbers of steps were recorded over different times.
		peers := slices.DeleteFunc(slices.Clone(a.Operators), func(r *operators.Rank) bool {
			fewer, more := min(r.Steps, slow.Steps), max(r.Steps, slow.Steps)
			return r == slow || r.Group != slow.Group || fewer < leastComparedSteps || 2*fewer < more
		})
		usual := records.Gather(peers, func(r *operators.Rank) value { return waits[r] }).Median()
		usualBusy := records.Gather(peers, func(r *operators.Rank) value { return busy[r] }).Median()
		further := (usual - waits[slow]).Or(0)
		// A rank with no communication at all has lost those rows.
		if waits[slow] == 0 || further <= longest ||
			further < leastShareOfCommunication*usual || further < leastShareOfBusyTime*usualBusy {
			continue
		}
		longest = further
		found = &Finding{
			Kind: "uneven_ranks", Title: "The other ranks wait for one", Share: records.Unknown,
			Try: sentences(
				"If it computes for longer, check its share of the work and its device's clocks. "+
					"If not, it launches late: check its CPU binding.",
				a.advice(engine.EvenRanks)),
		}
		computing := func(r *operators.Rank) value { return max(busy[r]-waits[r], 0) }
		found.note("%s comes last: in the median step it spends %s in communication, and the others %s.",
			rankName(slow), waits[slow].Duration(), usual.Duration())
		found.note("It computes for %s, and the others for %s.",
			computing(slow).Duration(), records.Gather(peers, computing).Median().Duration())
	}
	return found
}

func rankName(r *operators.Rank) string {
	process := records.Process{Host: r.Host, PID: r.PID}
	switch {
	case r.Number >= 0:
		return fmt.Sprintf("Rank %d (%s)", r.Number, process)
	case r.Device >= 0:
		return fmt.Sprintf("The rank on device %d (%s)", r.Device, process)
	}
	return process.String()
}

package vocabulary

import (
	"slices"

	"github.com/servingtrace/servingtrace/internal/account"
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof/row"
)

var (
	unknownRows = &account.Cause{
		Kind: account.Rows, Problem: "look like the engine's own, under names that are not known",
		Advice: "Figures that need them are left out. Is the engine or its profiler newer than this version?",
	}
	impossibleNumbers = &account.Cause{
		Kind: account.Rows, Problem: "hold a negative count or a share above 1",
		Advice: "Those numbers are left out. Has the engine changed their meaning?",
	}
)

// engineFields are those that the engines' hooks write, and that a user's own row has no use for.
var engineFields = []string{
	"QueueSize=", "recvTokenSize=", "replyTokenSize=", "deviceBlock=", "TotalBlocks=", "endFlag", "batchType", "batch_type",
}

// addUnknown takes a row that the vocabulary does not name. It is a user's own, unless its fields say otherwise.
func (t *Translator) addUnknown(r *row.Row) {
	isEngines := slices.ContainsFunc(engineFields, r.Has) || firstMemberHas(r, "iter")
	// Only a span can pass as a custom one. An instant that names a request may be its arrival or its end.
	if isEngines || (r.Start == r.End && r.Has("rid")) {
		t.doubt(unknownRows, r)
		return
	}
	t.addCustom(r)
}

func (t *Translator) doubt(cause *account.Cause, r *row.Row) {
	if len(t.doubts) == 0 {
		t.doubts = append(t.doubts, cause.Entry(string(r.Name), 1))
	}
}

// Doubts returns what was not understood of the last row. It is valid until the next.
func (t *Translator) Doubts() []account.Entry { return t.doubts }

// noteImpossible accounts for numbers that cannot be true. They stay in the events,
// so that they replace earlier readings, and never go onto a span.
func (t *Translator) noteImpossible(events []event.Event, r *row.Row) {
	for i := range events {
		if slices.ContainsFunc(events[i].Values, func(v measure.Value) bool { return !v.Possible() }) {
			t.doubt(impossibleNumbers, r)
		}
	}
}

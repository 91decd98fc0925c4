package instance_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/instance"
)

// unrulyEngine makes the events of a scheduler to which everything happens now and then.
type unrulyEngine struct {
	random  *rand.Rand
	process *event.Process
	builder event.ListBuilder
	events  []event.Event
	// ahead is whether it schedules a step while the one before runs.
	ahead            bool
	now, deviceFree  int64
	serial           int
	waiting, running []*unrulyRequest
}

type unrulyRequest struct {
	id                              string
	memo                            event.Memo
	prompt, length, computed, steps int64
	slows                           bool
}

func (u *unrulyEngine) oneIn(n int) bool { return u.random.IntN(n) == 0 }

func (u *unrulyEngine) add(kind event.Kind, at int64, id string) *event.Event {
	u.events = append(u.events, event.Event{Kind: kind, Process: u.process, Name: id, Start: at, End: at})
	return &u.events[len(u.events)-1]
}

func (u *unrulyEngine) changeRequests() {
	if u.oneIn(6) {
		u.serial++
		r := &unrulyRequest{id: fmt.Sprint("r", u.serial), prompt: 1 + u.random.Int64N(600), slows: u.oneIn(40)}
		r.length = r.prompt + u.random.Int64N(200)
		u.add(event.Queued, u.now, r.id)
		u.waiting = append(u.waiting, r)
	}
	u.running = slices.DeleteFunc(u.running, func(r *unrulyRequest) bool {
		switch {
		case r.computed >= r.length || u.oneIn(2000):
			u.add(event.Ended, u.deviceFree+1, r.id)
			u.add(event.Responded, u.deviceFree+ms, r.id)
		case u.oneIn(1500):
			u.add(event.Preempted, u.now, "").Members = u.builder.List(event.Bare([]byte(r.id)))
			r.computed = 0
			u.waiting = append(u.waiting, r)
		default:
			return u.oneIn(5000) // It vanishes without a word.
		}
		return true
	})
	if len(u.waiting) > 0 && len(u.running) < 16 {
		u.running, u.waiting = append(u.running, u.waiting[0]), u.waiting[1:]
	}
}

// listStep returns the members of the next step, and how long it takes.
func (u *unrulyEngine) listStep() (members *event.Members, took int64) {
	listed := slices.Clone(u.running)
	switch last := len(listed) - 1; {
	case u.oneIn(150):
		listed = listed[last:]
	case u.oneIn(200):
		listed = append(listed, listed[u.random.IntN(len(listed))])
	case u.oneIn(199):
		listed[0], listed[last] = listed[last], listed[0]
	}
	took = 10*ms + u.random.Int64N(ms)
	u.builder.BeginStep()
	for _, r := range listed {
		tokens := min(max(r.prompt-r.computed, 1), 256)
		if u.oneIn(4000) {
			tokens += 2
		}
		u.builder.AddToStep(&r.memo, []byte(r.id), r.steps, tokens, r.prompt, r.computed)
		r.steps++
		r.computed += tokens
		took += tokens * ms / 20
		if r.slows {
			took += 20 * ms
		}
	}
	if u.oneIn(60) {
		took *= 4
	}
	return u.builder.End(), took
}

func (u *unrulyEngine) step() {
	u.changeRequests()
	u.now += ms
	if len(u.running) == 0 {
		return
	}
	load := u.add(event.Load, u.now, "")
	load.Values.SetCount(measure.Waiting, int64(len(u.waiting)))
	load.Values.Set(measure.CacheUsage, 0.7+0.3*u.random.Float64())
	members, took := u.listStep()
	if !u.oneIn(600) {
		pass := u.add(event.Scheduled, u.now, "")
		pass.Start, pass.Members = u.now-ms/2, members
	}
	began := max(u.now, u.deviceFree)
	u.deviceFree = began + took
	if u.oneIn(100) {
		member := event.Bare([]byte(u.running[0].id))
		member.OutputLength = u.random.Int64N(3)
		yield := u.add(event.Yielded, u.deviceFree, "")
		yield.Start, yield.Members = u.now, u.builder.List(member)
	}
	if !u.oneIn(600) {
		u.add(event.Executed, u.deviceFree, "").Start = u.now
	}
	if u.oneIn(1500) {
		u.add(event.Gap, u.deviceFree, "")
	}
	if u.now = u.deviceFree; u.ahead {
		u.now = began + ms
	}
}

func unrulyEvents(seed uint64) []event.Event {
	u := unrulyEngine{random: rand.New(rand.NewPCG(seed, 0)), process: process(1, 0), now: 1000 * ms, ahead: seed%2 == 0}
	u.process.Traits.RecordsYields = seed%3 == 0
	for range 1500 {
		u.step()
	}
	slices.SortStableFunc(u.events, func(a, b event.Event) int { return cmp.Compare(a.End, b.End) })
	return u.events
}

// deriveInBatches calls between after each batch.
func deriveInBatches(t *testing.T, events []event.Event, size int, between func(*rig)) testkit.Spans {
	r := newRig(t)
	r.env.MaxStalls = 3
	r.Instance = instance.New(event.Header{}, r.env)
	for batch := range slices.Chunk(events, size) {
		r.send("a", batch[len(batch)-1].End/ms-30, batch...)
		between(r)
	}
	r.end()
	return r.spans()
}

func TestMembersThatOnlyGoOnGetWhatTheyWouldStepByStep(t *testing.T) {
	for seed := range uint64(8) {
		events := unrulyEvents(seed)
		// In a plain copy of a list, no member is known to go on.
		plain := slices.Clone(events)
		var builder event.ListBuilder
		for i := range plain {
			plain[i].Members = builder.List(slices.Collect(plain[i].Members.All())...)
		}
		want := deriveInBatches(t, plain, 1000, func(*rig) {})
		require.Greater(t, len(want), 3000)

		testkit.RequireSame(t, want, deriveInBatches(t, events, 1000, func(*rig) {}))
		random := rand.New(rand.NewPCG(seed, 1))
		testkit.RequireSame(t, want, deriveInBatches(t, events, 53, func(r *rig) {
			if r.save(); random.IntN(4) == 0 {
				r.restart()
			}
		}))
	}
}

package requests_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/internal/event"
)

func TestPhasesAndBudget(t *testing.T) {
	for _, c := range []struct {
		name    string
		events  func(*rig)
		phases  string
		budget  budget
		partial bool
	}{{
		name: "a plain request",
		events: func(r *rig) {
			r.step(20, 40, prefill("a"))
			r.step(42, 50, decode("a", 1))
			r.finish("a", 51)
		},
		phases: "ingress 10-11, queue 11-20, prefill 20-40, decode 40-50, egress 50-52",
		budget: budget{"ingress": 1, "queue": 9, "prefill": 19, "decode": 7, "between_steps": 4, "egress": 2},
	}, {
		name: "prefill lasts until its last chunk",
		events: func(r *rig) {
			r.step(20, 30, tokens("a", 0, 0, 60))
			r.step(30, 40, tokens("a", 1, 60, 100))
			r.finish("a", 41)
		},
		phases: "ingress 10-11, queue 11-20, prefill 20-40, egress 40-42",
		budget: budget{"ingress": 1, "queue": 9, "prefill": 18, "between_steps": 2, "egress": 2},
	}, {
		name: "a preempted request waits and then recomputes",
		events: func(r *rig) {
			r.step(20, 40, prefill("a"))
			r.Preempt(r.listing(40, event.Bare([]byte("a"))), 0)
			r.step(70, 90, tokens("a", 1, 0, 101))
			r.finish("a", 91)
		},
		phases: "ingress 10-11, queue 11-20, prefill 20-40, decode 40-90, egress 90-92",
		budget: budget{
			"ingress": 1, "queue": 9, "prefill": 19, "preempted": 30, "recompute": 19, "between_steps": 2, "egress": 2,
		},
	}, {
		name: "a request whose cache comes from another instance has no prefill",
		events: func(r *rig) {
			r.process.Traits.MemberCounts = event.OutputLengths
			r.Admit(r.listing(13, event.Bare([]byte("a"))), 0)
			r.MakeReady(r.about("a", 18))
			r.step(20, 30, named(event.Decoding, 0))
			r.finish("a", 31)
		},
		phases: "ingress 10-11, queue 11-13, kv_transfer 13-18, queue 18-20, decode 20-30, egress 30-32",
		budget: budget{"ingress": 1, "queue": 4, "kv_transfer": 5, "decode": 9, "between_steps": 1, "egress": 2},
	}, {
		name: "the time of missed steps is unrecorded",
		events: func(r *rig) {
			r.step(20, 40, prefill("a"))
			r.step(90, 100, decode("a", 6))
			r.finish("a", 101)
		},
		phases:  "ingress 10-11, queue 11-20, prefill 20-40, decode 40-100, egress 100-102",
		budget:  budget{"ingress": 1, "queue": 9, "prefill": 19, "decode": 9, "between_steps": 1, "unrecorded": 51, "egress": 2},
		partial: true,
	}, {
		name: "a request that is still running has no whole last phase",
		events: func(r *rig) {
			r.step(20, 40, prefill("a"))
			r.step(40, 50, decode("a", 1))
		},
		phases: "ingress 10-11, queue 11-20, prefill 20-40, decode 40-50?",
		budget: budget{"ingress": 1, "queue": 9, "prefill": 19, "decode": 9, "between_steps": 2},
	}} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(event.Positions)
			r.enter("a", 10)
			c.events(r)
			a := r.result(t, "a")
			assert.Equal(t, c.phases, phasesOf(a))
			assert.Equal(t, c.budget, budgetOf(t, a))
			assert.Equal(t, c.partial, a.Missed.Anything)
		})
	}
}

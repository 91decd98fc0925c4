package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

// edited returns the processes with each row changed, or dropped if edit returns false.
func edited(processes []testkit.Process, edit func(*testkit.Row) bool) (changed []testkit.Process) {
	for _, p := range processes {
		rows := p.Rows
		p.Rows = nil
		for _, r := range rows {
			if edit(&r) {
				p.Rows = append(p.Rows, r)
			}
		}
		changed = append(changed, p)
	}
	return changed
}

// ownScheduler drops what the profiler's hook on vLLM's scheduler writes, and names the pass as vllm-ascend does.
func ownScheduler(r *testkit.Row) bool {
	if r.Name == "batchFrameworkProcessing" {
		r.Name, r.Text = "RecomputeScheduler.schedule", `{"type": 2}`
	}
	ofPass := r.Name == "Dequeue" || r.Name == "KVCacheStatus"
	return !ofPass && (r.Name != "Enqueue" || !strings.Contains(r.Text, `"rid": [`))
}

func TestAnUnhookedSchedulerGivesWholeRequests(t *testing.T) {
	for _, name := range []string{"serve-preempt", "serve-mp", "serve-async"} {
		t.Run(name, func(t *testing.T) {
			processes := testkit.Load(t, name)
			whole, got := resultOf(t, processes), resultOf(t, edited(processes, ownScheduler))
			d := differences(whole, got)
			assert.Empty(t, d.wrong)
			assert.Contains(t, got.warnings, "no scheduling pass")
			kept := []string{semconv.Request, semconv.Step, semconv.TimeToFirstToken}
			if name != "serve-async" {
				kept = append(kept, semconv.Partial, semconv.Preemptions, semconv.TimeInQueue, semconv.Outcome)
			}
			for _, figure := range kept {
				assert.False(t, d.absent[figure], figure)
			}
		})
	}
}

// runnerV2 makes each call a launch of 0.2 ms, and leaves the rest of it to the logits.
func runnerV2(processes []testkit.Process) []testkit.Process {
	processes = deleted(processes, "modelRunnerExec", "prepare input", "_update_states", "_prepare_inputs",
		"forward", "post process", "computing_logits", "sample")
	for i, p := range processes {
		processes[i].Rows = nil
		for _, r := range p.Rows {
			if r.Name == "modelExec" {
				logits := testkit.Row{Name: "computing_logits", Start: r.Start + 3e5, End: r.End, Thread: r.Thread, Text: "{}"}
				r.End = r.Start + 2e5
				processes[i].Rows = append(processes[i].Rows, r, logits)
			} else {
				processes[i].Rows = append(processes[i].Rows, r)
			}
		}
	}
	return processes
}

func TestWithModelRunnerV2AStepEndsWithItsLogitsOrIsWithheld(t *testing.T) {
	processes := testkit.Load(t, "offline-inproc")
	whole, v2 := resultOf(t, processes), runnerV2(processes)
	for _, rows := range [][]testkit.Process{v2, edited(v2, ownScheduler)} {
		d := differences(whole, resultOf(t, rows))
		assert.Empty(t, d.wrong)
		assert.False(t, d.absent[semconv.Step])
	}

	bare := resultOf(t, deleted(runnerV2(testkit.Load(t, "serve-basic")), "computing_logits"))
	assert.Empty(t, bare.spans.Named(semconv.Step))
	assert.Empty(t, bare.findings)
	assert.Contains(t, bare.warnings, "no recorded start or result")
}

func TestImpossibleNumbersAreWarnedOfAndNeverGoOut(t *testing.T) {
	spoil := strings.NewReplacer(`"UsagePercent=": 0.`, `"UsagePercent=": 7.`, `"FreeBlocks=": `, `"FreeBlocks=": -`)
	got := resultOf(t, edited(testkit.Load(t, "offline-inproc"), func(r *testkit.Row) bool {
		r.Text = spoil.Replace(r.Text)
		return true
	}))
	require.NotEmpty(t, got.spans.Named(semconv.Step))
	for _, step := range got.spans.Named(semconv.Step) {
		assert.NotContains(t, step.Attrs, semconv.StepCacheUsage)
		assert.NotContains(t, step.Attrs, semconv.StepFreeBlocks)
	}
	assert.Regexp(t, `\.db: 65 of \d+ rows \(\d+%\) hold a negative count`, got.warnings)
}

func TestAUsersOwnSpansGiveNoWarningButARenamedRowDoes(t *testing.T) {
	processes := testkit.Load(t, "offline-inproc")
	assert.Contains(t, resultOf(t, renamed(processes, "Free", "Release")).warnings, `not known: "Release"`)
	rows := processes[0].Rows
	processes[0].Rows = nil
	for _, r := range rows {
		mine := testkit.Row{Name: "mine", Start: r.End - 1e9, End: r.End, Thread: r.Thread, Text: `{"rid": "0"}`}
		processes[0].Rows = append(processes[0].Rows, r, mine)
	}
	assert.Empty(t, resultOf(t, processes).warnings)
}

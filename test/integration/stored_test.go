package integration_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

// storedState is what a released collector had stored when it was killed in the
// middle of a recording. testdata/README.md describes the fixtures.
type storedState struct {
	// Recording is a folder under testdata.
	Recording string
	// RemotePID, if set, is a worker that is put on a second host. Each host then
	// has a sidecar, and the processor runs in a gateway.
	RemotePID int64 `json:",omitempty"`
	// Sent lists the ids of the spans that had gone out. A span stands for those below it too.
	Sent string
	// Data is the storage of the collector, or of the gateway.
	Data map[string][]byte
	// Sidecars is the storage of each host's sidecar.
	Sidecars [2]map[string][]byte `json:",omitzero"`
}

func TestStoredStateOfEveryReleaseOpensWhole(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(testkit.Root(t), "testdata", "state", "format-*.json"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".json"), func(t *testing.T) {
			t.Parallel()
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			var state storedState
			require.NoError(t, json.Unmarshal(data, &state))
			inputs := state.inputs(t)

			want := unsent(t, storedState{}.finish(t, inputs), state.Sent)
			if state.Recording == "state/two-recorders" {
				// The release skipped the profiler's 2 s after the recorder's end, and its state is past them.
				want = slices.DeleteFunc(want, func(span *testkit.Span) bool {
					return span.Start >= testkit.At(8000) && span.End < testkit.At(9020)
				})
			}
			require.NotEmpty(t, want.Named("request"))
			require.NotEmpty(t, want.Named("step"))
			firstUnsent := slices.MinFunc(want.Named("step"), func(a, b *testkit.Span) int { return cmp.Compare(a.End, b.End) })
			asReleaseKnew := func(spans testkit.Spans) testkit.Spans {
				forgetEarlyFirstOutputs(spans, firstUnsent)
				if !slices.Contains(splitWithoutTheModel, state.Recording) {
					spans = withoutPrefillCosts(spans)
				}
				if state.Recording == "recordings/recorder-async/prof" {
					return withoutEarlyLaunches(spans, firstUnsent)
				}
				return spans
			}
			got := state.finish(t, inputs)
			forgetUnnotedWaits(want, got)
			want, got = asReleaseKnew(want), asReleaseKnew(got)
			testkit.RequireSame(t, want, got)
			require.Equal(t, len(want), len(got), "spans went out twice") //nolint:testifylint // Len would print every span.

			forgetful := state.withoutProcessor().finish(t, inputs)
			forgetUnnotedWaits(want, forgetful)
			require.NotEmpty(t, testkit.Difference(want, asReleaseKnew(forgetful)), "nothing depends on the processor's state")
		})
	}
}

// forgetEarlyFirstOutputs ends the time to first token with prefill, for the requests whose first token
// the front end may have had when the collector stopped. State of format 2 does not hold that moment.
func forgetEarlyFirstOutputs(spans testkit.Spans, firstUnsent *testkit.Span) {
	const heldBack = int64(time.Second)
	for _, request := range spans.Named("request") {
		if prefill := request.Child("prefill"); prefill != nil && prefill.End < firstUnsent.End+heldBack {
			inEngine := request.Number(semconv.TimeToFirstToken) - request.Number(semconv.FirstTokenDelay)
			request.Attrs[semconv.TimeToFirstToken] = math.Round(inEngine * 1e9)
			delete(request.Attrs, semconv.FirstTokenDelay)
		}
	}
}

// forgetUnnotedWaits allows for state of format 2 holding nothing on why requests wait. A queue span may lack
// its cause, but must not have another. Blame and cost are not compared for the requests that met such a wait.
func forgetUnnotedWaits(want, got testkit.Spans) {
	explained := map[string]bool{}
	for _, queue := range got.Named("queue") {
		explained[queue.ID] = queue.Attrs[semconv.QueueCause] != nil
	}
	var until int64
	for _, queue := range want.Named("queue") {
		if !explained[queue.ID] {
			maps.DeleteFunc(queue.Attrs, func(key string, _ any) bool { return strings.HasPrefix(key, "serving.queue.") })
			until = max(until, queue.End)
		}
	}
	for _, request := range want.Named("request") {
		if request.Child("queue") == nil { // A partial request may have waited too.
			until = max(until, request.End)
		}
	}
	for _, request := range slices.Concat(want, got).Named("request") {
		if request.Start < until {
			delete(request.Attrs, semconv.CostToOthers)
			delete(request.Attrs, semconv.QueueCostToOthers)
			delete(request.Attrs, semconv.BlamedID)
		}
	}
}

// splitWithoutTheModel lists the recordings whose interference does not depend on what the model of step time has learned.
var splitWithoutTheModel = []string{
	"recordings/serve-stall/prof", "recordings/mindie-basic/prof", "recordings/mindie-probe/prof",
	"recordings/mindie-pd/prof", "state/two-recorders",
}

// withoutPrefillCosts allows for the model of step time, which state of format 2 lacks and which is learned afresh.
// It decides how a request's time in steps is split, but not the sum.
func withoutPrefillCosts(spans testkit.Spans) testkit.Spans {
	for _, request := range spans.Named("request") {
		var inSteps float64
		for _, name := range []string{semconv.Prefill, semconv.Decode, semconv.Interference, semconv.SharedSteps, semconv.Recompute} {
			inSteps += part(request, name)
			delete(request.Attrs, semconv.BudgetPrefix+name)
		}
		request.Attrs[semconv.BudgetPrefix+semconv.Prefill] = math.Round(inSteps * 1e9)
		for _, key := range []string{semconv.CostToOthers, semconv.BlamedID, semconv.Bottleneck, semconv.OmittedSpans} {
			delete(request.Attrs, key)
		}
	}
	for _, span := range slices.Concat(spans.Named("preempted"), spans.Named("prefill_step")) {
		span.ID = "" // They are numbered along with the stalls.
	}
	return slices.DeleteFunc(spans, func(span *testkit.Span) bool { return span.Name == "stall" })
}

// withoutEarlyLaunches takes out how the requests that had begun before the first unsent step spent their time in
// steps. The release had shared that out, and did not tell a prefill's launch from the step before it.
func withoutEarlyLaunches(spans testkit.Spans, firstUnsent *testkit.Span) testkit.Spans {
	var shares testkit.Spans
	for _, request := range spans.Named("request") {
		if request.Start >= firstUnsent.Start {
			continue
		}
		shares = slices.Concat(shares, request.Descendants().Named("prefill_step"), request.Descendants().Named("stall"))
		for _, part := range []string{semconv.Prefill, semconv.Decode, semconv.Interference, semconv.BetweenSteps} {
			delete(request.Attrs, semconv.BudgetPrefix+part)
		}
		delete(request.Attrs, semconv.CostToOthers)
		delete(request.Attrs, semconv.BlamedID)
	}
	return slices.DeleteFunc(spans, func(span *testkit.Span) bool { return slices.Contains(shares, span) })
}

// inputs returns the paths that each receiver reads.
func (s storedState) inputs(t *testing.T) [][]string {
	dir := filepath.Join(testkit.Root(t), "testdata", s.Recording)
	if s.RemotePID == 0 {
		return [][]string{{dir}}
	}
	processes := s.processes(t)
	return pathsByHost(testkit.Write(t, processes...), processes)
}

const remoteHost = "remote"

func (s storedState) processes(t *testing.T) []testkit.Process {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join(testkit.Root(t), "testdata", s.Recording))))
	processes := testkit.LoadFolder(t, dir)
	for i, p := range processes {
		if p.PID == s.RemotePID && p.LinesFile == "" {
			processes[i].Host = remoteHost
		}
	}
	return processes
}

func pathsByHost(dir string, processes []testkit.Process) [][]string {
	var local, remote []string
	for _, p := range processes {
		path := filepath.Join(dir, fmt.Sprintf("ms_service_%s-%d.db", p.Host, p.PID))
		if p.Host == remoteHost {
			remote = append(remote, path)
		} else {
			local = append(local, path)
		}
	}
	return [][]string{local, remote}
}

// collectors returns one collector, or a gateway and then its sidecars, each with a copy of its storage.
func (s storedState) collectors(inputs [][]string) []*collector {
	first := newCollector(inputs[0]...).withStorage()
	maps.Copy(first.host.Data, s.Data)
	all := []*collector{first}
	if len(inputs) == 1 {
		return all
	}
	first.processor.SenderWait = 3 * time.Second // The default is longer than the recordings.
	for i, paths := range inputs {
		sidecar := newCollector(paths...).withStorage()
		sidecar.receiver.Instance = "engine"
		maps.Copy(sidecar.host.Data, s.Sidecars[i])
		all = append(all, sidecar)
	}
	return all
}

func startAll(t *testing.T, collectors []*collector) {
	if len(collectors) == 1 {
		collectors[0].start(t)
		return
	}
	gateway := collectors[0].startProcessor(t)
	for _, sidecar := range collectors[1:] {
		sidecar.startReceiver(t, gateway)
	}
}

// finish starts on the state, and returns all that goes out until the recording is done.
func (s storedState) finish(t *testing.T, inputs [][]string) (spans testkit.Spans) {
	synctest.Test(t, func(t *testing.T) {
		collectors := s.collectors(inputs)
		startAll(t, collectors)
		time.Sleep(time.Minute)
		for _, c := range slices.Backward(collectors) {
			c.stop(t)
		}
		spans = collectors[0].sink.Spans()
	})
	return spans
}

func (s storedState) withoutProcessor() storedState {
	s.Data = maps.Clone(s.Data)
	maps.DeleteFunc(s.Data, func(key string, _ []byte) bool { return strings.HasPrefix(key, "Processor/") })
	return s
}

// unsent returns the spans that are neither listed in sent nor below a listed one.
func unsent(t *testing.T, spans testkit.Spans, sent string) testkit.Spans {
	byID := map[string]*testkit.Span{}
	for _, span := range spans {
		byID[span.ID] = span
	}
	gone := map[*testkit.Span]bool{}
	for id := range strings.FieldsSeq(sent) {
		span := byID[id]
		require.NotNil(t, span, "the release sent the span %s, and an uninterrupted run does not", id)
		gone[span] = true
		for _, below := range span.Descendants() {
			gone[below] = true
		}
	}
	require.NotEmpty(t, gone)
	return slices.DeleteFunc(spans, func(span *testkit.Span) bool { return gone[span] })
}

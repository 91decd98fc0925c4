package torch

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit/kineto"
)

// The promise under test: if one kind of marker, scope or category is renamed or deleted,
// then every figure is still right, or it is absent or marked and there is a warning.

func TestRenamingOrDeletingOneKindNeverGivesAWrongFigure(t *testing.T) {
	for seed := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, 0))
		for name, data := range map[string][]byte{
			"stacks":      vllmSteps(random, "python_function", runnerFrameAt+"sample_tokens"),
			"scopes":      vllmSteps(random, "user_annotation", "gpu_model_runner: sample"),
			"markers":     vllmSteps(random, "cpu_op", "aten::view"),
			"sglang":      sglangSteps(random, "", "DECODE"),
			"speculation": sglangSteps(random, "DRAFT", "VERIFY"),
			"old drafts":  sglangSteps(random, "DECODE", "TARGET_VERIFY"),
			"ascend":      ascendSteps(&kineto.Ascend{}, 2+random.IntN(4)),
		} {
			t.Run(fmt.Sprint(name, seed), func(t *testing.T) {
				require.Empty(t, mustRead(t, data).warnings())
				checkMutations(t, data)
			})
		}
	}
}

// TRACES may list further gzipped traces.
func TestRenamingOrDeletingOneKindInRecordedTraces(t *testing.T) {
	paths, err := filepath.Glob("../../../../testdata/recordings/*/torch/*.gz")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range append(paths, strings.Fields(os.Getenv("TRACES"))...) {
		packed, err := os.ReadFile(path)
		require.NoError(t, err)
		text, err := gzip.NewReader(bytes.NewReader(packed))
		require.NoError(t, err)
		data, err := io.ReadAll(text)
		require.NoError(t, err)
		t.Run(filepath.Base(path), func(t *testing.T) { checkMutations(t, data) })
	}
}

// vllmSteps holds random steps, each with an event of some category and name around its sampling.
func vllmSteps(random *rand.Rand, category, sampling string) []byte {
	tr, start := kineto.New(), 0.0
	for i := range 8 {
		marker := []string{prefillMarker, decodeMarker, "execute_context_1(9)_generation_2(2)"}[(i+random.IntN(2))%3]
		if category == "python_function" {
			tr.Add(category, runnerFrameAt+"execute_model", start, 500)
		}
		tr.Add(category, sampling, start+600, 100)
		end := tr.Pass(marker, start, 4, float64(200+random.IntN(2000)))
		start = tr.Sample(start+600, end) + float64(random.IntN(500))
	}
	tr.Mark("execute_context_0(0)_generation_0(0)", start, 50)
	return tr.JSON()
}

func sglangSteps(random *rand.Rand, draft, decode string) []byte {
	tr, start := kineto.New(), 0.0
	for i := range 8 {
		marker := "step[" + decode + " bs=2]"
		if i%4 == 0 {
			marker = "step[EXTEND bs=1 toks=90]"
		} else if draft != "" {
			for range 1 + random.IntN(2) {
				start = max(tr.Pass("step["+draft+" bs=2]", start, 1, 300), start+500) + 10
			}
		}
		end := tr.Pass(marker, start, 4, float64(200+random.IntN(2000)))
		start = tr.Sample(start+600, end) + float64(random.IntN(500))
	}
	return tr.JSON()
}

// rawEvent is an event's text, and the kinds to which it belongs.
type rawEvent struct {
	text           string
	category, name string
}

var (
	numbers = regexp.MustCompile(`[1-9]\d*`)
	// ascendKinds matches the events that have no category and that the reader knows by name.
	ascendKinds = regexp.MustCompile(`^(MODEL_|hcom_)`)
)

// splitEvents returns the text around a trace's events, and the events. Of those that the
// reader ignores it keeps one in a hundred, so that the test is quick.
func splitEvents(t *testing.T, data []byte) (format string, events []rawEvent) {
	var texts []json.RawMessage
	format = "[%s]"
	if json.Unmarshal(data, &texts) != nil {
		var file struct {
			Events  []json.RawMessage `json:"traceEvents"`
			Base    int64             `json:"baseTimeNanoseconds"`
			Devices []struct{}        `json:"deviceProperties"`
		}
		require.NoError(t, json.Unmarshal(data, &file))
		devices, _ := json.Marshal(file.Devices)
		texts = file.Events
		format = fmt.Sprintf(`{"baseTimeNanoseconds": %d, "deviceProperties": %s, "traceEvents": [%%s]}`, file.Base, devices)
	}
	c := newCapture(unlimited)
	for i, text := range texts {
		r, err := c.entry.parse(text, &c.decoder)
		require.NoError(t, err)
		if r == ignored && i%100 != 0 && len(texts) > 1000 {
			continue
		}
		e := rawEvent{text: string(text), category: string(c.entry.category)}
		isAnnotation := r != ignored && (e.category == "user_annotation" || e.category == "cpu_op")
		if isAnnotation || ascendKinds.Match(c.entry.name) {
			e.name = string(c.entry.name)
		}
		events = append(events, e)
	}
	return format, events
}

func checkMutations(t *testing.T, data []byte) {
	format, events := splitEvents(t, data)
	want, kinds := mustRead(t, data), map[string]bool{}
	for _, e := range events {
		kinds[e.category], kinds[numbers.ReplaceAllString(e.name, "N")] = true, true
	}
	delete(kinds, "")
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		for how, rename := range map[string]func(string) string{
			"deleted":  nil,
			"prefixed": func(old string) string { return "new_" + old },
			"changed":  func(old string) string { return old[:len(old)/2] + "x" + old[len(old)/2:] },
		} {
			var texts []string
			for _, e := range events {
				old := e.category
				if e.name != "" && numbers.ReplaceAllString(e.name, "N") == kind {
					old = e.name
				} else if old != kind {
					texts = append(texts, e.text)
					continue
				}
				if rename != nil {
					texts = append(texts, strings.ReplaceAll(e.text, `"`+old+`"`, `"`+rename(old)+`"`))
				}
			}
			// A file that is refused gives no figure, and its error is shown.
			file := strings.NewReader(fmt.Sprintf(format, strings.Join(texts, ",")))
			if got, err := read(t.Context(), file, unlimited); err == nil {
				assert.Empty(t, wrongFigures(want, got), "%s %s", kind, how)
			}
		}
	}
}

func wrongFigures(want, got *trace) (faults []string) {
	warned := len(got.warnings()) > 0
	matched := map[int]bool{}
	for i, s := range got.steps {
		j := slices.IndexFunc(want.steps, func(w step) bool { return w.start < s.end && s.start < w.end })
		if j < 0 || matched[j] {
			return append(faults, fmt.Sprintf("step %d is none", i))
		}
		matched[j] = true
		if s.incomplete && !warned {
			faults = append(faults, fmt.Sprintf("step %d is marked, with no warning", i))
		}
		for _, fault := range compareStep(want, got, j, i, warned) {
			faults = append(faults, fmt.Sprintf("step %d: %s", i, fault))
		}
	}
	if len(got.steps) < len(want.steps) && !warned {
		faults = append(faults, "steps are missing")
	}
	return faults[:min(len(faults), 4)]
}

func compareStep(want, got *trace, j, i int, warned bool) (faults []string) {
	right, s := &want.steps[j], &got.steps[i]
	truth, found := want.figures(j), got.figures(i)
	if s.incomplete && s.shape != nil && s.shape.verifies() {
		return nil // It is marked as perhaps lacking its drafts.
	}
	if s.interval != right.interval {
		// Another kind of event stands in for the marker, and the host's time is by definition its length.
		if s.shape != nil && s.shape.verifies() || 2*s.length() < right.length() {
			faults = append(faults, "its marker has moved")
		}
		truth["host_time"] = found["host_time"]
	} else if !s.incomplete {
		a, b := want.event(j).Details.Profile, got.event(i).Details.Profile
		truth["execute_model"] = float64(a.ExecuteEnd-a.ExecuteStart) / 1e3
		found["execute_model"] = float64(b.ExecuteEnd-b.ExecuteStart) / 1e3
	}
	if s.shape != nil && right.shape != nil && s.shape.phase != "" && s.shape.phase != right.shape.phase {
		faults = append(faults, "its phase is "+s.shape.phase)
	}
	// Work below the tolerance may be left out, or counted under another kind.
	slack := strayTolerance * float64(right.device.total()) / 1e3
	all := maps.Clone(truth)
	maps.Copy(all, found)
	for name := range all {
		value, present := found[name]
		isBatch := name == "batch_size" || strings.HasSuffix(name, "tokens")
		allowed := slack
		if isBatch {
			allowed = 0
		}
		// A trace of an old version, or one without stacks, lacks these too.
		optional := name == "engine_time" || (isBatch && s.shape == nil)
		if !present && (warned || optional) {
			continue
		}
		if value < truth[name]-allowed || value > truth[name]+allowed {
			faults = append(faults, fmt.Sprintf("%s is %v for %v", name, value, truth[name]))
		}
	}
	return faults
}

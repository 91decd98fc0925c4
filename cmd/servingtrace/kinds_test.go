package main

import (
	"hash/crc32"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/findings"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

// delivered is what a user gets of a recording.
type delivered struct {
	spans    testkit.Spans
	findings []findings.Finding
	// warnings also holds the error, if there was one.
	warnings string
}

func resultOf(t *testing.T, processes []testkit.Process) delivered {
	t.Helper()
	var sink testkit.Sink
	var warnings strings.Builder
	paths := []string{testkit.Write(t, processes...)}
	r, err := new(input).collect(t.Context(), paths, newConsole(&warnings), func(traces ptrace.Traces) error {
		return sink.ConsumeTraces(t.Context(), traces)
	})
	if err != nil {
		_, _ = io.WriteString(&warnings, err.Error())
	}
	return delivered{sink.Spans(), findings.Of(r.Recording, false), warnings.String()}
}

// nameInMessage finds the name of a row of the Mstx table.
var nameInMessage = regexp.MustCompile(`["^]name["^]: ?["^]([^"^]*)`)

func kindOf(r testkit.Row) string {
	if r.Name == "" {
		if match := nameInMessage.FindStringSubmatch(r.Text); match != nil {
			return match[1]
		}
	}
	return r.Name
}

func kindsIn(processes []testkit.Process) []string {
	kinds := map[string]bool{}
	for _, p := range processes {
		for _, r := range p.Rows {
			kinds[kindOf(r)] = true
		}
	}
	delete(kinds, "")
	return slices.Sorted(maps.Keys(kinds))
}

func deleted(processes []testkit.Process, kinds ...string) (rest []testkit.Process) {
	for _, p := range processes {
		rest = append(rest, p.Without(func(r testkit.Row) bool { return slices.Contains(kinds, kindOf(r)) }))
	}
	return rest
}

func renamed(processes []testkit.Process, kind, name string) (changed []testkit.Process) {
	inText := strings.NewReplacer(`"`+kind+`"`, `"`+name+`"`, "^"+kind+"^", "^"+name+"^")
	for _, p := range processes {
		p.Rows = slices.Clone(p.Rows)
		for i, r := range p.Rows {
			switch {
			case kindOf(r) != kind:
			case r.Name == "" || p.LinesFile != "":
				p.Rows[i].Text = inText.Replace(r.Text)
			default:
				p.Rows[i].Name = name
			}
		}
		changed = append(changed, p)
	}
	return changed
}

// An engine's next version may rename or drop any kind of row. Each recording is tried with a
// seeded sample of its kinds, or with all of them if ALL_KINDS is set.
func TestWithoutAKindOfRowEachFigureIsRightOrAbsentAndWarnedOf(t *testing.T) {
	for _, name := range testkit.Recordings(t, "*") {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			processes := testkit.Load(t, name)
			whole := resultOf(t, processes)
			require.NotEmpty(t, whole.spans)
			if name == "sglang-0.5.18" { // Its engine is newer than the profiler's hooks.
				assert.Contains(t, whole.warnings, "have no scheduling pass")
				assert.Contains(t, whole.warnings, "have no row with their prompt's length")
			} else {
				assert.Empty(t, whole.warnings, "a sound recording")
			}

			kinds := kindsIn(processes)
			if os.Getenv("ALL_KINDS") == "" {
				random := rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(name))), 0))
				kinds = []string{kinds[random.IntN(len(kinds))]}
			}
			for _, kind := range kinds {
				engine, _, _ := strings.Cut(name, "-")
				excused := slices.Concat(knownLimits[kind], knownLimits[engine+" "+kind])
				t.Run(kind+"/deleted", func(t *testing.T) {
					requireHonest(t, whole, resultOf(t, deleted(processes, kind)), excused...)
				})
				t.Run(kind+"/renamed", func(t *testing.T) {
					requireHonest(t, whole, resultOf(t, renamed(processes, kind, "new_"+kind)), excused...)
				})
			}
		})
	}
}

// knownLimits lists the figures that can be off without a kind of row. docs/inputs.md says so too.
var knownLimits = map[string][]string{
	// A request that has just ended counts as sitting out a prefill that follows at once.
	"sglang DecodeEnd": {semconv.CostToOthers},
	// Nothing else tells the members of a mixed step apart.
	"sglang HitCache": {semconv.StepPrefillRequests},
	// Nothing else shows an abort in the queue.
	"sglang httpRes": {semconv.StepWaiting},
	// The pass then counts as time in the queue, and not as prefill.
	"batchFrameworkProcessing": {semconv.TimeInQueue, semconv.TimeInPrefill},
	// Nothing shows a request that leaves the queue before any has finished.
	"Free": {semconv.StepWaiting},
	// The reading is then that of an allocation earlier in the pass.
	"AppendSlot": {semconv.StepFreeBlocks},
	// A step's end moves a little, which can turn a tie.
	"postprocess": {semconv.BlamedID},
}

func requireHonest(t *testing.T, whole, damaged delivered, excused ...string) {
	t.Helper()
	d := differences(whole, damaged)
	for _, figure := range slices.Sorted(maps.Keys(d.wrong)) {
		if !slices.Contains(excused, figure) {
			t.Errorf("wrong: %s: %s", figure, d.wrong[figure])
		}
	}
	if len(d.absent) > 0 && damaged.warnings == "" {
		t.Errorf("absent without a warning: %v", slices.Sorted(maps.Keys(d.absent)))
	}
}

func TestAFileWithOnlyCustomRowsIsNamedWithTheirCount(t *testing.T) {
	process := testkit.NewVLLM().Engine
	process.Rows = nil
	for i := range 3 {
		process.Add("my_function", float64(i), float64(i)+0.5, "{}")
	}
	warnings := resultOf(t, []testkit.Process{process}).warnings
	assert.Regexp(t, `\.db.*its 3 rows are of no known engine`, warnings)
}

package recorder

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

var (
	top2 = strings.Replace(top, `"version":1`, `"version":2,"engine_version":"0.27","settings":{"b":true,"a":8,"odd":"x y"}`, 1)
	// changes has a line for each way in which a batch can change.
	changes = []string{
		`{"t":15,"k":"queued","ref":1,"id":"a","prompt":8}`,
		`{"t":20,"k":"scheduled","step":7,"took":1,"context":12,"names":[[2,"b",9,4]],"refs":[2,1],"computed":[12,0],"tokens":[8]}`,
		`{"t":30,"k":"scheduled","step":8,"took":1,"context":21}`,
		`{"t":40,"k":"scheduled","step":9,"took":1,"context":23}`,
		`{"t":45,"k":"finished","ref":2,"reason":"stop","output":7}`,
		`{"t":46,"k":"queued","ref":3,"id":"c","prompt":20}`,
		`{"t":50,"k":"scheduled","step":10,"took":1,"context":26,"joined":[3],"computed":[16],"tokens":[4]}`,
		`{"t":60,"k":"scheduled","step":11,"took":1,"context":20,"left":[1]}`,
		`{"t":70,"k":"scheduled","step":12,"took":1,"context":21,"refs":[3],"computed":[21]}`,
	}
)

// readLines returns a record for each line after the header.
func readLines(t *testing.T, lines ...string) []source.Record {
	t.Helper()
	return read(t, write(t, ownFile, top2+strings.Join(lines, "\n")+"\n"), source.Cursor{})[1:]
}

func member(id string, step, prompt, computed, tokens int64) event.Member {
	m := event.Bare([]byte(id))
	m.StepIndex, m.Prompt, m.Computed, m.Scheduled = step, prompt, computed, tokens
	return m
}

func TestChangesGiveWholeBatches(t *testing.T) {
	records := readLines(t, changes...)
	for line, want := range map[int][]event.Member{
		1: {member("b", 4, 9, 12, 1), member("a", 0, 8, 0, 8)},
		2: {member("b", 5, 9, 13, 1), member("a", 1, 8, 8, 1)},
		6: {member("a", 3, 8, 10, 1), member("c", 0, 20, 16, 4)},
		7: {member("c", 1, 20, 20, 1)},
	} {
		require.NoError(t, records[line].Err)
		assert.Equal(t, want, members(records[line]), changes[line])
	}
	assert.Equal(t, "b", records[4].Events[0].Name)
}

func TestTheBatchSitsOutAStepThatRunsApart(t *testing.T) {
	records := readLines(t, changes[0], changes[1], changes[5],
		`{"t":47,"k":"scheduled","step":8,"took":1,"context":16,"apart":[3],"computed":[16],"tokens":[4]}`,
		`{"t":48,"k":"scheduled","step":9,"took":1,"context":41,"joined":[3],"computed":[20]}`)
	assert.Equal(t, []event.Member{member("c", 0, 20, 16, 4)}, members(records[3]))
	want := []event.Member{member("b", 5, 9, 13, 1), member("a", 1, 8, 8, 1), member("c", 1, 20, 20, 1)}
	assert.Equal(t, want, members(records[4]))
}

func TestADamagedLineNeverGivesAWrongBatch(t *testing.T) {
	whole := readLines(t, changes...)
	for damaged := range changes {
		lines := append([]string{}, changes...)
		lines[damaged] = "{"
		for i, record := range readLines(t, lines...) {
			if record.Err != nil || !strings.Contains(lines[i], "scheduled") {
				continue
			}
			got, want := members(record), members(whole[i])
			require.Len(t, got, len(want))
			for j := range got {
				got[j].StepIndex = want[j].StepIndex
			}
			assert.Equal(t, want, got, "line %d after damage to line %d", i, damaged)
		}
	}
}

func TestTheLossOfASteadyStepCostsOnlyThatStepAndShows(t *testing.T) {
	records := readLines(t, changes[0], changes[1], changes[2], "{", changes[4], changes[5], changes[6])
	require.NoError(t, records[6].Err)
	assert.Equal(t, event.Gap, records[4].Events[0].Kind)
	assert.Equal(t, member("a", 3, 8, 10, 1), members(records[6])[0])
}

func TestAResultGivesYieldsAndTimes(t *testing.T) {
	result := `{"t":25,"k":"executed","took":5,"host":2000,"launch":0,"refs":[2,1],"yields":[3,0],"drafts":[4,0]}`
	record := readLines(t, changes[0], changes[1], result)[2]
	require.Len(t, record.Events, 2)
	yielded, executed := record.Events[0], record.Events[1]
	first := yielded.Members.First()
	assert.Equal(t, []any{"b", int64(3), int64(4)}, []any{string(first.ID), first.OutputLength, first.Scheduled})
	assert.EqualValues(t, 20, executed.Start)
	assert.Equal(t, measure.Values{{ID: measure.HostTime, Number: 2e-6}, {ID: measure.LaunchTime}}, executed.Values)
}

func TestTheFrontEndsTimesAreThoseOfHTTP(t *testing.T) {
	records := readLines(t,
		`{"t":20,"k":"arrived","id":"a","start":18,"http":12,"tenant":"acme"}`,
		`{"t":90,"k":"responded","id":"a","reason":"stop","output":3,"first":40}`)
	arrived := records[0].Events[0]
	assert.EqualValues(t, 12, arrived.Start)
	assert.Equal(t, []event.Attribute{{Key: semconv.Tenant, Value: "acme"}}, arrived.Details.Attributes)
	assert.EqualValues(t, 40, records[1].Events[0].Earlier(measure.SinceFirstOutput))
}

func TestTheHeaderGivesTheSetup(t *testing.T) {
	description, err := write(t, ownFile, top2).Describe()
	require.NoError(t, err)
	assert.Equal(t, source.Setup{Version: "0.27", Settings: "a=8 b=true"}, description.Setup)
}

func FuzzLinesOfVersion2(f *testing.F) {
	f.Add(strings.Join(changes, "\n") + "\n" + `{"t":75,"k":"executed","took":5,"refs":[3],"yields":[0]}`)
	f.Add(changes[0] + "\n" + `{"t":16,"k":"fetching","ref":1,"local":0}` + "\n" + `{"t":17,"k":"extended","ref":1,"prompt":9,"input":9}`)
	f.Add(`{"t":2,"k":"arrived","start":1,"http":1,"id":"a"}` + "\n" + `{"t":5,"k":"responded","id":"a","reason":"abort","first":3}`)
	f.Add(changes[0] + "\n" + `{"t":20,"k":"scheduled","step":1,"took":1,"context":0,"apart":[1],"computed":[0],"tokens":[8]}`)
	for _, name := range testkit.Recordings(f, "format2-sglang-*") {
		for _, file := range testkit.Load(f, name) {
			var lines []string
			for _, row := range file.Rows[1:min(len(file.Rows), 40)] {
				lines = append(lines, row.Text)
			}
			f.Add(strings.Join(lines, "\n"))
		}
	}
	f.Fuzz(func(t *testing.T, text string) { checkTranslation(t, 2, text) })
}

package groups

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records/recordstest"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/slo"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

func tableOf(spans *recordstest.Spans) *Table {
	tally := NewTally("tenant")
	for _, r := range spans.Recording().Requests {
		tally.Add(r, slo.Verdict{})
	}
	return tally.Table()
}

func TestSharesCountOnlyTheTimeInTheBatch(t *testing.T) {
	const in = semconv.BudgetPrefix
	table := tableOf(recordstest.New().
		Request("a", 0, 9000, recordstest.Attrs{
			semconv.Tenant: "\x1b", in + "queue": 8.0, in + "decode": 1.0, semconv.InputTokens: 650, semconv.OutputTokens: 100,
			semconv.Steps: 100,
		}).
		Request("b", 0, 3000, recordstest.Attrs{
			in + "decode": 2.0, in + "interference": 1.0, semconv.InputTokens: 50, semconv.OutputTokens: 100, semconv.CostToOthers: 8.0,
		}))
	require.Len(t, table.Rows, 2)
	assert.Regexp(t, `\n\(none\) .* 75% +30% +8 s\n\\x1b .* 25% +70% +0 ms\n`, table.String())
}

func TestWithoutStepsTheCostToOthersIsUnknown(t *testing.T) {
	table := tableOf(recordstest.New().Request("a", 0, 1000, recordstest.Attrs{semconv.BudgetPrefix + "decode": 1.0}))
	assert.False(t, table.Rows[0].CostToOthers.Known())
}

func TestTheGroupsAreBounded(t *testing.T) {
	spans := recordstest.New()
	for i := range maxGroups + 5 {
		spans.Request("a", 0, 1, recordstest.Attrs{semconv.Tenant: fmt.Sprint(i), semconv.BudgetPrefix + "decode": 1.0})
	}
	rows := tableOf(spans).Rows
	require.Len(t, rows, maxGroups+1)
	assert.Equal(t, Others, rows[0].Name)
	assert.Equal(t, 5, rows[0].Requests)
}

package account_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/account"
)

var (
	unknown = &account.Cause{Kind: account.Rows, Problem: "are unknown", Advice: "Upgrade."}
	outside = &account.Cause{Kind: account.DeviceTime, Problem: "is in no step", Advice: "Why?", Tolerance: 0.1}
)

func TestAWarningNamesTheFileTheShareAndTheCause(t *testing.T) {
	var ledger account.Ledger
	ledger.Add("a.db", account.Used(account.Rows, 5), account.Ignored(account.Rows, 2), unknown.Entry("x\n", 3))
	ledger.Add("b.db", account.Used(account.Rows, 10))
	ledger.Add("c.json", account.Used(account.DeviceTime, 0.004), outside.Entry("", 0.102))
	statement := ledger.Statement()
	assert.Equal(t, []string{
		`a.db: 3 of 10 rows (30%) are unknown: "x\n". Upgrade.`,
		"c.json: 102ms of 106ms of device time (96%) is in no step. Why?",
	}, statement.Warnings())
	assert.Equal(t, "96% of device time, 15% of rows", statement.Shares())
}

func TestAGapIsNewOnceAndOnlyAboveItsTolerance(t *testing.T) {
	var ledger account.Ledger
	ledger.Add("a", account.Used(account.DeviceTime, 95), outside.Entry("", 5))
	assert.Empty(t, ledger.NewGaps())
	assert.Empty(t, ledger.Statement().Shares())
	ledger.Add("a", outside.Entry("", 50))
	assert.Len(t, ledger.NewGaps(), 1)
	ledger.Add("a", outside.Entry("", 50))
	assert.Empty(t, ledger.NewGaps())
}

func TestFilesAndNamesAreBounded(t *testing.T) {
	var ledger account.Ledger
	for i := range 10000 {
		ledger.Add(fmt.Sprint(i), unknown.Entry(fmt.Sprint(i, strings.Repeat("x", 1000)), 1))
	}
	statement := ledger.Statement()
	require.Less(t, len(statement.Gaps), 5000)
	assert.Less(t, len(statement.Gaps[len(statement.Gaps)-1].String()), 400)
	assert.Equal(t, []account.Total{{Kind: account.Rows, NotUnderstood: 10000}}, statement.Totals)
}

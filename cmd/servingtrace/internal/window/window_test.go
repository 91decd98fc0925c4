package window

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func at(day, hour, minute int) int64 {
	return time.Date(2026, 12, day, hour, minute, 0, 0, time.Local).UnixNano()
}

func moment(t *testing.T, text string) (m Moment) {
	t.Helper()
	if text != "" {
		require.NoError(t, m.Set(text))
	}
	return m
}

func TestATimeOfDayFindsItsDay(t *testing.T) {
	night := survey{From: at(1, 22, 0), To: at(2, 2, 0)}
	days := survey{From: at(1, 9, 0), To: at(3, 12, 0)}
	for _, test := range []struct {
		recording  survey
		from, to   string
		start, end int64
	}{
		{night, "23:50", "00:10", at(1, 23, 50), at(2, 0, 10)},
		{night, "21:00", "23:00", at(1, 22, 0), at(1, 23, 0)},
		{night, "", "01:00", at(1, 22, 0), at(2, 1, 0)},
		{days, "14:02", "14:07", at(2, 14, 2), at(2, 14, 7)},
		{days, "11:00", "13:00", at(3, 11, 0), at(3, 12, 0) + 1},
		{days, "2026-12-01 10:00", "10:05", at(1, 10, 0), at(1, 10, 5)},
	} {
		_, got, err := Selection{From: moment(t, test.from), To: moment(t, test.to)}.Resolve(test.recording)
		require.NoError(t, err, test)
		assert.Equal(t, [2]int64{test.start, test.end}, [2]int64{got.Start, got.End}, test)
	}
	_, _, err := Selection{From: moment(t, "03:00")}.Resolve(night)
	assert.ErrorContains(t, err, "nothing was recorded")
	_, _, err = Selection{From: moment(t, "23:10"), To: moment(t, "23:05")}.Resolve(night)
	assert.ErrorContains(t, err, "not after")
}

func TestTheLatestRunOfEachPodOfAFleet(t *testing.T) {
	on := func(name, host string, from, to int) run {
		return run{Instance: name, Hosts: []string{host}, From: at(1, from, 0), To: at(1, to, 0)}
	}
	runs := []run{on("gone", "a", 1, 2), on("restarted", "b", 3, 4), on("steady", "c", 3, 9), on("new", "b", 5, 8)}
	part, _, err := Selection{Run: "latest"}.Resolve(survey{Runs: runs, From: at(1, 1, 0), To: at(1, 9, 0)})
	require.NoError(t, err)
	assert.Equal(t, runs[2:], part.Runs)
}

func TestMistakesAreRefused(t *testing.T) {
	for _, text := range []string{"", "noon", "25:00", "9999-01-01T00:00:00Z"} {
		assert.Error(t, new(Moment).Set(text), text)
	}
	for _, s := range []Selection{{Run: "0"}, {Run: "newest"}, {Last: -1}, {Last: 1, From: moment(t, "14:02")}} {
		assert.Error(t, s.Validate(), s)
	}
}

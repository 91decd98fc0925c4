package experts

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

// add gives the models a span of one layer, between two times in seconds.
func add(all *Models, name string, rank int64, from, to float64, numbers ...int64) {
	at := func(seconds float64) pcommon.Timestamp { return pcommon.Timestamp((1000 + seconds) * 1e9) }
	span := ptrace.NewSpan()
	span.SetName(name)
	span.SetStartTimestamp(at(from))
	span.SetEndTimestamp(at(to))
	span.Attributes().PutInt(semconv.Rank, rank)
	span.Attributes().PutInt(semconv.ProcessID, 100+rank)
	span.Attributes().PutStr(semconv.ExpertPhase, semconv.Decode)
	list := span.Attributes().PutEmptySlice(semconv.ExpertLayerPrefix + strconv.Itoa(0))
	for _, number := range numbers {
		list.AppendEmpty().SetInt(number)
	}
	all.Add("host", span)
}

func tokensByExpert(all Models) map[int]int64 {
	all.Finish()
	tokens := map[int]int64{}
	for _, e := range all[0].ByLayer()[0] {
		tokens[e.Number] = e.Tokens
	}
	return tokens
}

func TestASlotIsKnownFromAnyRanksRoutes(t *testing.T) {
	var all Models
	add(&all, semconv.ExpertPlacement, 0, 0, 0, 0, 2)
	add(&all, semconv.ExpertLoad, 0, 0, 1, 10, 20)
	add(&all, semconv.ExpertPlacement, 1, 1.5, 1.5, 0, 1)
	add(&all, semconv.ExpertLoad, 1, 1.5, 2, 30, 7)
	assert.Equal(t, map[int]int64{0: 10, 1: 50, UnknownExpert: 7}, tokensByExpert(all))
}

func TestARankWhoseRoutesStayDoesNotReportAMove(t *testing.T) {
	var all Models
	add(&all, semconv.ExpertPlacement, 0, 0, 0, 0, 1, 2)
	add(&all, semconv.ExpertPlacement, 1, 0, 0, 0, 3, 2)
	add(&all, semconv.ExpertLoad, 0, 0, 10, 10, 20)
	add(&all, semconv.ExpertPlacement, 0, 15, 15, 0, 3, 1)
	add(&all, semconv.ExpertLoad, 0, 10, 20, 10, 110)
	add(&all, semconv.ExpertLoad, 1, 15, 20, 1, 2)
	assert.Equal(t, map[int]int64{0: 20, 1: 20 + 10 + 2, 2: 100 + 1}, tokensByExpert(all))
	assert.Equal(t, 1, all[0].MoveCount)
}

func TestImbalanceIgnoresTheRanksPaceAndStaysBounded(t *testing.T) {
	var all Models
	for i := range 5000 {
		at := float64(i)
		add(&all, semconv.ExpertLoad, 0, at, at+1, 300)
		add(&all, semconv.ExpertLoad, 1, 1.2*at, 1.2*(at+1), 100)
	}
	all.Finish()
	points := all[0].Timeline()
	require.NotEmpty(t, points)
	assert.LessOrEqual(t, len(all[0].Ranks[1].counters[0].timeline), maxBins)
	assert.Greater(t, points[len(points)-1].At-all[0].Start, int64(4800*time.Second))
	for _, point := range points {
		assert.InDelta(t, 1.5, point.Worst, 1e-6)
	}
}

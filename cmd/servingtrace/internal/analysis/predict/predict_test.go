package predict

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/simulate"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// closedLoop returns the requests of users who pause for so many milliseconds, and up to jitter more.
func closedLoop(users int, pause, jitter float64) (requests []*records.Request) {
	random := rand.New(rand.NewPCG(1, 0))
	next := make([]float64, users)
	for i := range next {
		next[i] = float64(i)
	}
	for range 10*users + 50 {
		user := slices.Index(next, slices.Min(next))
		end := next[user] + 2000 + 3000*random.Float64()
		requests = append(requests, &records.Request{Start: int64(next[user] * 1e6), End: int64(end * 1e6)})
		next[user] = end + pause + jitter*random.Float64()
	}
	return requests
}

func TestFindsAClosedLoopsUsersAndPause(t *testing.T) {
	for _, c := range []struct {
		users         int
		pause, jitter float64
	}{{1, 0, 3}, {48, 0, 3}, {20, 4000, 3}, {500, 0, 40}} {
		users, think := findClosedLoop(closedLoop(c.users, c.pause, c.jitter))
		assert.InEpsilon(t, c.users, users, 0.01, "%v", c)
		assert.InDelta(t, (c.pause+c.jitter/2)/1000, think, 0.03, "%v", c)
	}
}

func TestTakesNoOpenLoopForAClosedOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for name, gap := range map[string]func() float64{
		"random": func() float64 { return 40 * random.ExpFloat64() },
		"steady": func() float64 { return 40 },
		"burst":  random.Float64,
	} {
		for _, spread := range []float64{0, 3000} {
			var requests []*records.Request
			for at := 0.0; len(requests) < 1000; at += gap() {
				end := at + 3010 + spread*random.Float64()
				requests = append(requests, &records.Request{Start: int64(at * 1e6), End: int64(end * 1e6)})
			}
			users, _ := findClosedLoop(requests)
			assert.Zero(t, users, "%s, %v", name, spread)
		}
	}
}

func TestTwoLoadsAnHourApartAreNoClosedLoop(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var requests []*records.Request
	for _, at := range []float64{0, 3600e3} {
		for range 30 {
			at += 100 * random.ExpFloat64()
			requests = append(requests, &records.Request{Start: int64(at * 1e6), End: int64((at + 2000*random.Float64()) * 1e6)})
		}
	}
	users, _ := findClosedLoop(requests)
	assert.Zero(t, users)
}

func request(prompt, cached records.Value, prefix string) *records.Request {
	r := &records.Request{Route: &records.Route{}, Prefix: prefix}
	r.Set(measure.InputTokens, prompt)
	r.Set(measure.OutputTokens, 1)
	r.Set(measure.CachedTokens, cached)
	return r
}

func TestReadsRecordedPrefixes(t *testing.T) {
	load, guessed := loadOf([]*records.Request{request(100, 16, "a:32,b:96"), request(50, 32, "a:48,nonsense,b:49")})
	assert.False(t, guessed)
	assert.Equal(t, []simulate.Segment{{End: 32}, {Sequence: 1, End: 96}}, load.Requests[0].Prefix)
	assert.Equal(t, []simulate.Segment{{End: 48}}, load.Requests[1].Prefix)
	assert.Equal(t, []simulate.Segment{{End: 16}}, load.Warm)
}

func TestGuessesWhoComputedAHit(t *testing.T) {
	load, guessed := loadOf([]*records.Request{request(100, 0, ""), request(20, 0, ""), request(90, 64, "")})
	assert.True(t, guessed)
	assert.Equal(t, []simulate.Segment{{End: 64}}, load.Requests[0].Prefix)
	assert.Empty(t, load.Requests[1].Prefix)
	assert.Equal(t, load.Requests[0].Prefix, load.Requests[2].Prefix)
	assert.Empty(t, load.Warm)
}

func TestABatchSizeForWhichRequestsQueuedIsALimit(t *testing.T) {
	steps := []*records.Step{{}}
	steps[0].Set(measure.BatchRequests, 16)
	waitedAt := func(limit int64) inference {
		route := &records.Route{Queue: records.QueueWait{Cause: semconv.BatchLimit, Limit: limit}}
		return inference{Pool: &Pool{}, requests: []*records.Request{{Route: route}}}
	}
	assert.True(t, waitedAt(16).wasFull(steps))
	assert.False(t, waitedAt(12).wasFull(steps))
}

package compare

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

var runs = flag.Int("runs", 6, "simulated runs of each load; each is compared with every other")

// server batches continuously. With 16 slots it can serve about 17 requests a second.
type server struct {
	slots int
	// slowdown multiplies its steps, and frontEndMs delays each request before the queue.
	slowdown, frontEndMs float64
}

var usualServer = server{slots: 16, slowdown: 1}

type simulated struct {
	*records.Request
	made int
}

// poisson returns a minute of arrivals with log-normal lengths.
func poisson(random *rand.Rand, rate float64) (requests []*records.Request) {
	length := func(median float64) value { return value(math.Ceil(median * math.Exp(0.6*random.NormFloat64()))) }
	for at := 1.0; at < 61; at += random.ExpFloat64() / rate {
		r := &records.Request{Route: &records.Route{}, Start: int64(at * 1e9), Outcome: semconv.Completed}
		r.Set(measure.InputTokens, length(300))
		r.Set(measure.OutputTokens, 1+length(25))
		requests = append(requests, r)
	}
	return requests
}

func (s server) run(seed uint64, rate float64) *records.Recording {
	random := rand.New(rand.NewPCG(seed, uint64(rate)))
	rec := &records.Recording{Requests: poisson(random, rate)}
	var now int64
	var batch []*simulated
	for waiting := rec.Requests; len(waiting)+len(batch) > 0; {
		ready := func() int64 { return waiting[0].Start + int64(s.frontEndMs*1e6) }
		if len(batch) == 0 {
			now = max(now, ready())
		}
		decoding, prefill := value(len(batch)), value(0)
		for ; len(waiting) > 0 && ready() <= now && len(batch) < s.slots; waiting = waiting[1:] {
			batch = append(batch, &simulated{Request: waiting[0]})
			prefill += waiting[0].InputTokens()
		}
		ms := float64(20+0.3*decoding+0.03*prefill) * s.slowdown * math.Exp(0.05*random.NormFloat64())
		step := decodeStep(len(batch), now, ms)
		if prefill > 0 {
			step.Phase = semconv.Mixed
			step.Set(measure.BatchTokens, decoding+prefill)
		}
		rec.Steps, now = append(rec.Steps, step), step.Execute.End
		batch = slices.DeleteFunc(batch, func(r *simulated) bool { return r.makeToken(now) })
	}
	return rec
}

func (r *simulated) makeToken(now int64) (finished bool) {
	r.made++
	r.End = now
	if r.made == 1 {
		r.Set(measure.TimeToFirstToken, r.Duration())
	}
	r.Set(measure.EndToEnd, r.Duration())
	r.Set(measure.TimePerOutputToken, (r.Duration()-r.FirstToken())/value(r.made-1))
	return value(r.made) == r.OutputTokens()
}

// gateResults counts the results of a 10% gate over pairs of runs with different arrivals.
func gateResults(t *testing.T, candidate server, rate float64, count int) (results map[string]int, pairs int) {
	t.Helper()
	var baselines, candidates []*records.Recording
	for seed := range uint64(count) {
		baselines = append(baselines, usualServer.run(seed, rate))
		candidates = append(candidates, candidate.run(seed, rate))
	}
	results = map[string]int{}
	for i, before := range baselines {
		for _, after := range slices.Concat(candidates[:i], candidates[i+1:]) {
			results[compareRecordings(before, after).Gate(0.1).Result]++
			pairs++
		}
	}
	t.Logf("%+v at %v requests/s, %d pairs: %v", candidate, rate, pairs, results)
	return results, pairs
}

func TestRandomArrivalsSeldomFailTheGate(t *testing.T) {
	for _, rate := range []float64{2, 10, 16, 18} {
		results, pairs := gateResults(t, usualServer, rate, *runs)
		assert.LessOrEqual(t, results[Failed], pairs/100, rate)
	}
}

func TestRandomArrivalsHideNoRegression(t *testing.T) {
	for _, c := range []struct {
		candidate server
		rate      float64
	}{
		{server{slots: 16, slowdown: 1.2}, 2},
		{server{slots: 16, slowdown: 1.2}, 16},
		{server{slots: 16, slowdown: 1, frontEndMs: 30}, 10},
		{server{slots: 6, slowdown: 1}, 10},
	} {
		results, pairs := gateResults(t, c.candidate, c.rate, *runs/2)
		assert.Zero(t, results[Passed], c)
		assert.GreaterOrEqual(t, results[Failed], pairs*8/10, c)
	}
}

package simulate

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/steptime"
)

type knobs = map[engine.Knob]int

// serverOf returns a server with its engine's defaults and a large cache, but for some changes.
func serverOf(e *engine.Engine, changes knobs, step func(steptime.Shape) float64) Server {
	pool := Pool{Replicas: 1, Timing: Timing{Step: step}}
	for _, setting := range e.Scheduling.Settings {
		pool.Settings[setting.Knob] = setting.Default
	}
	pool.Settings[engine.Blocks] = 100_000
	for knob, value := range changes {
		pool.Settings[knob] = value
	}
	return Server{Engine: e, Pools: []Pool{pool}}
}

// steps runs a load with steps of a second, and writes each step as decodes+prefill tokens.
func steps(t *testing.T, e *engine.Engine, changes knobs, load Load) (all []string, result Result) {
	t.Helper()
	result, err := Run(load, serverOf(e, changes, func(s steptime.Shape) float64 {
		all = append(all, fmt.Sprint(s.DecodeTokens, "+", s.PrefillTokens))
		return 1
	}))
	require.NoError(t, err)
	return all, result
}

// atOnce takes pairs of a prompt's and an output's length.
func atOnce(lengths ...int) (load Load) {
	for pair := range slices.Chunk(lengths, 2) {
		load.Requests = append(load.Requests, Request{Prompt: pair[0], Output: pair[1]})
	}
	return load
}

func TestTheRulesOfEachScheduler(t *testing.T) {
	// Four blocks of four tokens. vLLM keeps one more for itself.
	tiny := func(more knobs) knobs {
		more[engine.BlockSize], more[engine.Blocks] = 4, 5
		return more
	}
	for name, c := range map[string]struct {
		engine  *engine.Engine
		changes knobs
		load    Load
		want    []string
	}{
		"the batch limit": {engine.VLLM, knobs{engine.BatchLimit: 1}, atOnce(5, 2, 7, 1), []string{"0+5", "1+0", "0+7"}},
		"the budget cuts a prompt": {
			engine.VLLM, knobs{engine.BatchLimit: 2, engine.TokenBudget: 10}, atOnce(4, 3, 20, 1), []string{"0+10", "1+9", "1+5"},
		},
		"the threshold lets a short prompt by": {engine.VLLM, knobs{engine.ChunkLimit: 8}, atOnce(20, 1, 3, 2), []string{"0+11", "1+8", "0+4"}},
		"the newest is preempted, and computes its output again": {
			engine.VLLM, tiny(knobs{engine.PrefixCaching: 0}), atOnce(7, 4, 7, 3), []string{"0+14", "2+0", "1+0", "1+0", "0+9"},
		},
		"it hits what is left of its blocks": {
			engine.VLLM, tiny(knobs{}), atOnce(7, 4, 7, 3), []string{"0+14", "2+0", "1+0", "1+0", "0+5"},
		},
		"only the chunk must fit": {
			engine.VLLM, tiny(knobs{engine.ChunkLimit: 8}), atOnce(7, 1, 12, 1), []string{"0+15", "0+4"},
		},
		"or the whole prompt": {
			engine.VLLM, tiny(knobs{engine.ChunkLimit: 8, engine.WholePromptFits: 1}), atOnce(7, 1, 12, 1), []string{"0+7", "0+8", "0+4"},
		},
		"asynchronous scheduling runs a surplus step": {
			engine.VLLM, knobs{engine.BatchLimit: 1, engine.Async: 1}, atOnce(5, 2, 7, 1), []string{"0+5", "1+0", "1+0", "0+7", "1+0"},
		},
		"MindIE prefills first, and decodes in turn": {
			engine.MindIE,
			knobs{engine.BatchLimit: 2, engine.PrefillBatchLimit: 2},
			atOnce(1, 3, 2, 3, 4, 3),
			[]string{"0+3", "0+4", "2+0", "2+0", "2+0"},
		},
		"MindIE never cuts a prompt": {engine.MindIE, knobs{engine.TokenBudget: 10}, atOnce(4, 2, 20, 1), []string{"0+4", "0+20", "1+0"}},
		"unless with SplitFuse": {
			engine.MindIE, knobs{engine.TokenBudget: 10, engine.Chunking: 1}, atOnce(4, 2, 20, 1), []string{"0+10", "1+9", "0+5"},
		},
		"MindIE frees blocks only as it decodes": {
			engine.MindIE, knobs{engine.BlockSize: 4, engine.Blocks: 4}, atOnce(7, 1, 2, 3, 7, 1), []string{"0+9", "1+0", "0+7", "1+0"},
		},
		"SGLang's chunks stop the decoding": {
			engine.SGLang, knobs{engine.TokenBudget: 10, engine.Async: 0}, atOnce(4, 2, 20, 1), []string{"0+10", "0+10", "0+4", "1+0"},
		},
		"unless they are mixed": {
			engine.SGLang, knobs{engine.TokenBudget: 10, engine.Async: 0, engine.Mixing: 1}, atOnce(4, 2, 20, 1), []string{"0+10", "1+9", "0+5"},
		},
		"without chunks, a step takes no second prompt beyond its budget": {
			engine.SGLang, knobs{engine.TokenBudget: -1, engine.PromptBudget: 10, engine.Async: 0}, atOnce(4, 1, 20, 1), []string{"0+4", "0+20"},
		},
		"SGLang gives a place away only after it has decoded without its holder": {
			engine.SGLang, knobs{engine.BatchLimit: 2, engine.Async: 0}, atOnce(4, 2, 5, 4, 6, 1), []string{"0+9", "2+0", "1+0", "0+6", "1+0"},
		},
		"SGLang keeps room for the output": {
			engine.SGLang, knobs{engine.Blocks: 16, engine.Async: 0}, atOnce(4, 3, 5, 3), []string{"0+4", "1+0", "1+0", "0+5", "1+0", "1+0"},
		},
		"a swapped request computes nothing again": {
			engine.MindIE,
			knobs{engine.BlockSize: 4, engine.Blocks: 4, engine.SwapLimit: 1},
			atOnce(7, 4, 7, 3),
			[]string{"0+14", "2+0", "1+0", "1+0", "1+0"},
		},
	} {
		got, _ := steps(t, c.engine, c.changes, c.load)
		assert.Equal(t, c.want, got, name)
	}
}

func TestAPrefixIsHitUntilItsBlocksAreUsedAgain(t *testing.T) {
	prefix := []Segment{{End: 8}}
	load := Load{Requests: []Request{
		{Prompt: 9, Output: 1, Prefix: prefix},
		{Arrival: 5, Prompt: 12, Output: 1},
		{Arrival: 10, Prompt: 9, Output: 1, Prefix: prefix},
	}}
	for blocks, cached := range map[int]int{6: 8, 5: 4, 4: 0} {
		_, result := steps(t, engine.VLLM, knobs{engine.BlockSize: 4, engine.Blocks: blocks}, load)
		assert.Equal(t, cached, result.CachedTokens, "%d blocks", blocks)
	}
	load.Warm = prefix
	_, result := steps(t, engine.VLLM, knobs{engine.BlockSize: 4}, load)
	assert.Equal(t, 16, result.CachedTokens)
}

func TestMindIEWaitsForAPrefillAndPaysForTryingOneInVain(t *testing.T) {
	server := serverOf(engine.MindIE, knobs{engine.BlockSize: 4, engine.Blocks: 3}, func(steptime.Shape) float64 { return 1 })
	server.Pools[0].Timing.EmptyPass = 0.25
	result, err := Run(atOnce(5, 3, 5, 1), server)
	require.NoError(t, err)
	assert.InDelta(t, 1+queueDelay, result.Outcomes[0].FirstToken, 1e-9)
	assert.InDelta(t, 2.5, result.Outcomes[0].Decode, 1e-9)
}

func TestSGLangRetractsTheRequestWithTheLeastOutputIfItKeptTooLittleRoom(t *testing.T) {
	load := Load{Requests: []Request{{Prompt: 4, Output: 20}, {Arrival: 1.5, Prompt: 4, Output: 20}}}
	for caution, preemptions := range map[int]int{10: 1, 100: 0} {
		_, result := steps(t, engine.SGLang, knobs{engine.Blocks: 36, engine.Caution: caution}, load)
		assert.Equal(t, preemptions, result.Preemptions, caution)
		assert.InDelta(t, 20+preemptions, result.Outcomes[0].End, 0, caution)
	}
}

func TestSGLangKeepsRoomForWhatTheClientAllowed(t *testing.T) {
	load := atOnce(4, 2, 5, 2)
	got, _ := steps(t, engine.SGLang, knobs{engine.Blocks: 100}, load)
	assert.Equal(t, "0+9", got[0])
	load.Requests[0].MaxOutput = 90
	got, _ = steps(t, engine.SGLang, knobs{engine.Blocks: 100}, load)
	assert.Equal(t, "0+4", got[0])
}

func TestAnInterruptedRequestRunsAFurtherStep(t *testing.T) {
	got, _ := steps(t, engine.VLLM, nil, Load{Requests: []Request{{Prompt: 5, Output: 2, Interrupted: true}}})
	assert.Equal(t, []string{"0+5", "1+0", "1+0"}, got)
}

func TestAUserSendsWhenTheLastAnswerHasEnded(t *testing.T) {
	load := atOnce(5, 2, 5, 3)
	load.Users, load.Think = 1, 0.5
	_, result := steps(t, engine.VLLM, nil, load)
	assert.Equal(t, []Outcome{{0, 1, 2, 1}, {2.5, 3.5, 5.5, 2}}, result.Outcomes)
}

func TestADisaggregatedRequestGetsItsFirstTokenAsItsEngineGivesIt(t *testing.T) {
	for e, want := range map[*engine.Engine]Outcome{engine.VLLM: {0, 12, 14, 2}, engine.MindIE: {0, 1, 13, 2}} {
		server := serverOf(e, nil, func(steptime.Shape) float64 { return 1 })
		server.Pools = append(server.Pools, server.Pools[0])
		result, err := Run(Load{Requests: []Request{{Prompt: 50, Output: 3, Handover: 10}}}, server)
		require.NoError(t, err)
		assert.Equal(t, want, result.Outcomes[0], e.Name)
	}
}

func TestEveryRequestIsServedUnderAnySettings(t *testing.T) {
	for seed := range uint64(900) {
		random := rand.New(rand.NewPCG(seed, 0))
		load := Load{Users: random.IntN(2) * random.IntN(9)}
		for i := range 30 {
			r := Request{Arrival: float64(i / 3), Prompt: 1 + random.IntN(40), Output: 1 + random.IntN(20)}
			if random.IntN(2) == 0 {
				r.Prefix = []Segment{{Sequence: random.IntN(2), End: 1 + random.IntN(r.Prompt+r.Output)}}
			}
			load.Requests = append(load.Requests, r)
		}
		e := []*engine.Engine{engine.VLLM, engine.MindIE, engine.SGLang}[seed%3]
		changes := knobs{engine.BlockSize: 4, engine.Blocks: 16 + random.IntN(30), engine.TokenBudget: 8 + random.IntN(60)}
		changes[engine.BatchLimit], changes[engine.PrefillBatchLimit] = 1+random.IntN(8), 1+random.IntN(4)
		for _, knob := range []engine.Knob{engine.PrefixCaching, engine.Async, engine.WholePromptFits, engine.SwapLimit} {
			changes[knob] = random.IntN(2)
		}
		if changes[engine.ChunkLimit] = 5 * random.IntN(2); e == engine.MindIE {
			changes[engine.Chunking], changes[engine.ChunkLimit] = random.IntN(2), 0
		}
		if e == engine.SGLang {
			size := 1 + 3*random.IntN(2)
			changes[engine.BlockSize], changes[engine.Blocks], changes[engine.TokenBudget] = size, 4*changes[engine.Blocks], size*random.IntN(20)
			changes[engine.Mixing], changes[engine.Caution] = random.IntN(2), 50*random.IntN(3)
		}
		server := serverOf(e, changes, func(s steptime.Shape) float64 {
			require.LessOrEqual(t, int(s.DecodeTokens), changes[engine.BatchLimit], "seed %d", seed)
			require.GreaterOrEqual(t, s.DecodeContext, s.DecodeTokens, "seed %d", seed)
			return 1
		})
		server.SkipsSurplus, server.Pools[0].Replicas = random.IntN(2) == 0, 1+random.IntN(2)
		if random.IntN(4) == 0 && e != engine.SGLang {
			server.Pools = append(server.Pools, server.Pools[0])
		}
		result, err := Run(load, server)
		require.NoError(t, err, "seed %d", seed)
		for i, outcome := range result.Outcomes {
			require.GreaterOrEqual(t, outcome.End-outcome.Arrival+1e-9, float64(load.Requests[i].Output), "seed %d", seed)
		}
	}
}

// BenchmarkRun has requests of 512 tokens in and out. A larger batch has fewer steps, and so must cost no more.
func BenchmarkRun(b *testing.B) {
	var load Load
	for i := range 10000 {
		load.Requests = append(load.Requests, Request{Arrival: float64(i) / 25, Prompt: 512, Output: 512})
	}
	for _, batch := range []int{16, 256} {
		b.Run(fmt.Sprint("batch=", batch), func(b *testing.B) {
			server := serverOf(engine.VLLM, knobs{engine.BatchLimit: batch}, func(s steptime.Shape) float64 {
				return 0.013 + 25e-6*float64(s.Tokens())
			})
			for b.Loop() {
				_, err := Run(load, server)
				require.NoError(b, err)
			}
			b.ReportMetric(float64(b.N*len(load.Requests))/b.Elapsed().Seconds(), "requests/s")
		})
	}
}

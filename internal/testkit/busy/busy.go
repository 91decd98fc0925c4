// Package busy simulates a busy server, and writes what it would have recorded.
// Prompts and outputs have log-normal lengths, and each prefill stalls the rest of the batch.
package busy

import (
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/testkit/kineto"
)

// Load describes the traffic. Without a Rate the server is saturated: a request that leaves is replaced at once.
type Load struct {
	Seed   uint64
	Format Format
	// Ranks is the number of schedulers, and Batch the most requests in a step of each.
	Ranks, Batch int
	// Waiting is how many more requests each scheduler keeps in its queue.
	Waiting int
	// Rate, unless it is zero, is how many requests a second come to each scheduler, at random.
	Rate float64
	// MeanTokens is the mean length of prompts, and of outputs.
	MeanTokens float64
	// Live writes each step when it is due, from now on. Otherwise the load has just ended.
	Live bool
	// Duration is how long requests keep coming, unless Stop, if set, ends that sooner.
	Duration time.Duration
	Stop     func() bool
	// Cut ends the recording then, with requests still open.
	Cut bool
	// Arrived, if set, is told each request's id.
	Arrived func(id string)
}

// Format says who records a load. The requests and steps are the same in each.
type Format int

// The formats.
const (
	RecorderV1 Format = iota
	RecorderV2
	// The formats from here on are for one rank, and a load that is not live.
	VLLMProfiler
	MindIEProfiler
	SGLangProfiler
	ServerSpans
	TorchTrace
)

// recording writes what a server does in one format.
type recording interface {
	// arrived is for a request that has come at the rank's present time.
	arrived(r *rank, next *request)
	// scheduled and executed are for the rank's step under way.
	scheduled(r *rank)
	executed(r *rank)
	// finished is for a member to which that step gave its last token.
	finished(r *rank, member *request)
	// flush lets readers see what the rank has recorded.
	flush(r *rank) error
	close() error
}

func (l Load) newRecording(dir string, start time.Time) recording {
	switch l.Format {
	case VLLMProfiler:
		return newVLLMProfiler(dir)
	case MindIEProfiler:
		return newMindIEProfiler(dir)
	case SGLangProfiler:
		return newSGLangProfiler(dir)
	case ServerSpans:
		return &serverSpans{dir: dir}
	case TorchTrace:
		return &torchTrace{dir: dir, trace: kineto.New()}
	}
	return newRecorder(l, dir, start)
}

// Usual is an ordinary busy server: about 25 requests and 53 steps a second.
func Usual(seed uint64, duration time.Duration) Load {
	return Load{Seed: seed, Ranks: 1, Batch: 256, MeanTokens: 500, Duration: duration}
}

// Write records the load into a folder, and returns how many requests came.
func (l Load) Write(dir string) (requests int, err error) {
	start := time.Now()
	if !l.Live {
		start = start.Add(-l.Duration - time.Minute)
	}
	out := l.newRecording(dir, start)
	var ranks []*rank
	for i := range l.Ranks {
		ranks = append(ranks, &rank{Load: l, index: i, random: rand.New(rand.NewPCG(l.Seed, uint64(i))), now: start, out: out})
	}
	for arriving := true; len(ranks) > 0 && (arriving || !l.Cut); {
		next := slices.MinFunc(ranks, func(a, b *rank) int { return a.now.Compare(b.now) })
		if l.Live {
			time.Sleep(time.Until(next.now))
		}
		arriving = arriving && next.now.Sub(start) < l.Duration && (l.Stop == nil || !l.Stop())
		next.finishStep()
		if arriving {
			requests += next.fillQueue()
		}
		if !next.beginStep() {
			ranks = slices.DeleteFunc(ranks, func(r *rank) bool { return r == next })
		}
		if l.Live {
			err = errors.Join(err, out.flush(next))
		}
	}
	return requests, errors.Join(err, out.close())
}

package live

import (
	"time"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

const bucketLength = int64(5 * time.Second)

// bucket holds the requests and steps that ended in a few seconds.
type bucket struct {
	requests, prefillTokens, decodeTokens records.Value
	firstToken, eachToken                 records.Series
	peaks                                 map[records.SchedulerID]Load
}

// Load is how full a server is.
type Load struct {
	Waiting, Running records.Value
	// Cache is the share of the KV cache in use, on the scheduler where that is highest.
	Cache records.Value
}

func (b *Board) bucketAt(at int64) *bucket {
	if b.buckets == nil {
		b.buckets = map[int64]*bucket{}
	}
	index := at / bucketLength
	if b.buckets[index] == nil {
		b.buckets[index] = &bucket{peaks: map[records.SchedulerID]Load{}}
	}
	return b.buckets[index]
}

func (b *bucket) addRequest(r *records.Request) {
	if r.Outcome != semconv.Unfinished {
		b.requests++
	}
	b.firstToken.Add(r.FirstToken())
	b.eachToken.Add(r.Get(measure.TimePerOutputToken))
}

func (b *bucket) addStep(step *records.Step) {
	// A step whose tokens were not recorded makes its phase's rate unknown.
	if step.Phase != semconv.Decode {
		b.prefillTokens += step.PrefillTokens()
	}
	if step.Phase != semconv.Prefill {
		b.decodeTokens += step.Tokens() - step.PrefillTokens()
	}
	b.raise(step.Scheduler, Load{Waiting: step.Get(measure.Waiting), Running: step.BatchSize(), Cache: step.KVUsage()})
}

func (b *bucket) raise(scheduler records.SchedulerID, load Load) {
	if peak, seen := b.peaks[scheduler]; seen {
		load = Load{higher(peak.Waiting, load.Waiting), higher(peak.Running, load.Running), higher(peak.Cache, load.Cache)}
	}
	b.peaks[scheduler] = load
}

func higher(a, b records.Value) records.Value { return max(a, b).Or(a).Or(b) }

// Figures describes a stretch of time. The latencies are of the requests that finished in it.
type Figures struct {
	// The rates are for each second.
	Requests, PrefillTokens, DecodeTokens records.Value
	FirstToken, EachToken                 records.Percentiles
	// Peak adds up the schedulers' own peaks. It is unknown where no step ended.
	Peak Load
}

// Current returns the figures of about the Recent time.
func (b *Board) Current() Figures {
	at := b.At()
	return b.figures((at-int64(Recent))/bucketLength*bucketLength, at)
}

// Trend returns the figures of each five seconds of the History, the oldest first.
func (b *Board) Trend() (trend []Figures) {
	end := b.At() / bucketLength * bucketLength
	for from := end - int64(History); from < end; from += bucketLength {
		trend = append(trend, b.figures(from, from+bucketLength))
	}
	return trend
}

// figures takes a time that begins with a bucket.
func (b *Board) figures(from, to int64) Figures {
	sum := bucket{peaks: map[records.SchedulerID]Load{}}
	for index := from / bucketLength; index*bucketLength < to; index++ {
		if part := b.buckets[index]; part != nil {
			sum.requests += part.requests
			sum.prefillTokens += part.prefillTokens
			sum.decodeTokens += part.decodeTokens
			sum.firstToken = append(sum.firstToken, part.firstToken...)
			sum.eachToken = append(sum.eachToken, part.eachToken...)
			for scheduler, peak := range part.peaks {
				sum.raise(scheduler, peak)
			}
		}
	}
	seconds := records.Milliseconds(to-max(from, b.Seen.Start)) / 1000
	if b.Seen.End == 0 || seconds < 1 {
		seconds = records.Unknown
	}
	f := Figures{
		Requests: sum.requests / seconds, PrefillTokens: sum.prefillTokens / seconds, DecodeTokens: sum.decodeTokens / seconds,
		FirstToken: sum.firstToken.Percentiles(), EachToken: sum.eachToken.Percentiles(),
		Peak: Load{records.Unknown, records.Unknown, records.Unknown},
	}
	for _, peak := range sum.peaks {
		f.Peak.Waiting = (f.Peak.Waiting.Or(0) + peak.Waiting).Or(f.Peak.Waiting)
		f.Peak.Running = (f.Peak.Running.Or(0) + peak.Running).Or(f.Peak.Running)
		f.Peak.Cache = higher(f.Peak.Cache, peak.Cache)
	}
	return f
}

package records

import (
	"cmp"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

// Window says what time a recording's rates are over. The zero value stands for that of all its requests.
type Window struct {
	// Interval is the time in which the requests and steps began, if they were chosen by that. The last ones end later.
	Interval
	// Runs holds the starts of the engines, the oldest first.
	Runs []Run
	// HasSpanFiles is whether requests may lie outside the runs, so that a gap between those is no downtime.
	HasSpanFiles bool

	// done is the work in the chosen time, and good that for the requests that met an SLO.
	done, good work
	// activity is set if only a part of the recording is read.
	activity *activity
}

// work is what an engine got through.
type work struct{ requests, inputTokens, outputTokens Value }

// add counts what was done for a request in a time. Its tokens are taken to come evenly.
func (w *work) add(r *Request, during Interval) {
	if !r.wasServed() {
		return
	}
	holds := func(at int64) bool { return during.Start <= at && at < during.End }
	if r.Outcome != semconv.Unfinished && holds(r.End) {
		w.requests++
	}
	lastToken := r.End
	if r.Hang != nil {
		lastToken = r.Hang.Start
	}
	firstToken := min(r.FirstTokenAt(), lastToken)
	var share Value
	if holds(firstToken) {
		w.inputTokens += r.InputTokens().Or(0)
		share = 1
	}
	if lastToken > firstToken {
		share = Value(during.Overlap(firstToken, lastToken)) / Value(lastToken-firstToken)
	}
	w.outputTokens += share * r.OutputTokens().Or(0)
}

// NewReader returns a Reader for all spans that are derived on the way to a part of a recording. Those outside
// the part matter too: on a server with a queue, the work is all for requests that began earlier. Close it first.
func (w *Window) NewReader(isGood func(*Request) bool) *Reader {
	reader := NewReader(Consumer{Request: func(r *Request) {
		w.done.add(r, w.Interval)
		if isGood(r) {
			w.good.add(r, w.Interval)
		}
	}})
	w.activity = &reader.activity
	return reader
}

// GoodWork returns what was done in the chosen time for the requests that NewReader's isGood accepted.
func (w Window) GoodWork() (requests, outputTokens Value) {
	return w.good.requests, w.good.outputTokens
}

// upTime returns the length of the chosen time, or else of served, without the time in which no engine ran.
func (w Window) upTime(served Interval) Value {
	during := cmp.Or(w.Interval, served)
	if len(w.Runs) == 0 || w.HasSpanFiles {
		return during.Duration()
	}
	// A request arrives a little before its first row, so the first run may begin with that.
	up := max(during.Start, min(w.Runs[0].From, served.Start))
	down := up - during.Start
	for i, run := range w.Runs {
		if i > 0 {
			down += during.Overlap(up, run.From)
		}
		up = max(up, run.To)
	}
	down += max(during.End-max(up, served.End), 0)
	return during.Duration() - Milliseconds(down)
}

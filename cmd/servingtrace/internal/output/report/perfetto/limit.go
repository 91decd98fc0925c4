package perfetto

import (
	"fmt"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// limit keeps the file small enough to open. The first half of its room takes everything. The second half
// takes slow steps, and requests that were slower than nearly all in the first half.
type limit struct {
	maxBytes, flushed int

	firstToken, perToken threshold

	steps, requests int
	// thinned holds all that was left out.
	thinned records.Interval
	full    bool
}

// admits decides on a tree of spans. pending is the size of what has not been flushed.
func (l *limit) admits(root ptrace.Span, pending int) bool {
	if l.maxBytes == 0 {
		return true
	}
	size, attrs := l.flushed+pending, root.Attributes()
	firstToken, _ := semconv.Number(attrs, semconv.TimeToFirstToken)
	perToken, _ := semconv.Number(attrs, semconv.TimePerOutputToken)
	if size < l.maxBytes/2 {
		l.firstToken.learn(firstToken)
		l.perToken.learn(perToken)
		return true
	}
	if semconv.Flag(attrs, semconv.StepSlow) || l.firstToken.exceeded(firstToken) || l.perToken.exceeded(perToken) {
		if size < l.maxBytes {
			return true
		}
		l.full = true
	}
	if root.Name() == semconv.Step {
		l.steps++
	} else {
		l.requests++
	}
	l.thinned.Extend(int64(root.StartTimestamp()), int64(root.EndTimestamp()))
	return false
}

func (l *limit) leftOut() string {
	if l.steps+l.requests == 0 {
		return ""
	}
	kept := "there it has only slow steps and the slowest requests"
	if l.full {
		kept += ", and not all of those"
	}
	clock := func(at int64) string { return time.Unix(0, at).Format(time.RFC3339) }
	return fmt.Sprintf("leaves out %d steps and %d requests between %s and %s; %s",
		l.steps, l.requests, clock(l.thinned.Start), clock(l.thinned.End), kept)
}

// threshold is the 95th percentile of what it learned before it was first asked.
type threshold struct {
	learned records.Sample
	value   records.Value
}

func (t *threshold) learn(number float64) {
	if number > 0 {
		t.learned.Add(records.Value(number))
	}
}

func (t *threshold) exceeded(number float64) bool {
	if t.learned != nil {
		t.value, t.learned = t.learned.Percentile(95), nil
	}
	return records.Value(number) > t.value
}

package main

import (
	"math"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/stepfilter"
)

// sweepTraffic tells a sweep's own requests and steps from the rest of a recording.
type sweepTraffic struct {
	// answered reports whether the sweep got an answer with an id.
	answered func(id string) bool
	// period is from the start of its first request to the end of its last.
	period records.Interval
	// byClock is set if the recording has none of its ids, so that all that is in the period counts.
	byClock bool
}

// find is given all spans, in a first reading.
func (s *sweepTraffic) find(traces ptrace.Traces) error {
	records.Trees(traces, func(tree records.Tree) {
		if root := tree.Root; s.hasOwnID(root) {
			s.period.Extend(int64(root.StartTimestamp()), int64(root.EndTimestamp()))
		}
	})
	return nil
}

// orSince takes all that began from a time on for the sweep's, if find has found nothing.
func (s *sweepTraffic) orSince(since int64) {
	if s.period.End == 0 {
		s.period, s.byClock = records.Interval{Start: since, End: math.MaxInt64}, true
	}
}

func (s *sweepTraffic) hasOwnID(root ptrace.Span) bool {
	attrs := root.Attributes()
	return s.answered(semconv.Text(attrs, semconv.ResponseID)) || s.answered(semconv.Text(attrs, semconv.RequestID))
}

// overlapping counts the requests, of anyone, that were open in the period.
func (s *sweepTraffic) overlapping(requests []*records.Request) (count int) {
	for _, r := range requests {
		if r.End > s.period.Start && r.Start < s.period.End {
			count++
		}
	}
	return count
}

// keep returns the sweep's own requests, and the steps of its period.
func (s *sweepTraffic) keep(traces ptrace.Traces) ptrace.Traces {
	kept := map[pcommon.SpanID]bool{}
	records.Trees(traces, func(tree records.Tree) {
		start := int64(tree.Root.StartTimestamp())
		own := start >= s.period.Start && start < s.period.End
		if tree.Root.Name() != semconv.Step && !s.byClock {
			own = s.hasOwnID(tree.Root)
		}
		kept[tree.Root.SpanID()] = own
		for _, span := range tree.Descendants {
			kept[span.SpanID()] = own
		}
	})
	return stepfilter.Select(traces, func(_ ptrace.ScopeSpans, span ptrace.Span) bool { return kept[span.SpanID()] })
}

package delivery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/stepfilter"
)

// leastAgeLimit is below any back end's limit on the age of a span.
const leastAgeLimit = time.Minute

// ErrTooOld says that the back end takes a span of now, and rejects the same span with an earlier time.
var ErrTooOld = errors.New("the back end refuses spans that are so old")

// Oldest returns the earliest end of a span. Event batches have none, and give the present.
func Oldest(traces ptrace.Traces) time.Time {
	oldest := pcommon.NewTimestampFromTime(time.Now())
	if !holdsEvents(traces) {
		for span := range allSpans(traces) {
			oldest = min(oldest, span.EndTimestamp())
		}
	}
	return oldest.AsTime()
}

// dropTooOld finds with a few probes which spans the back end refuses for their age, and drops
// them together. Narrowing them down would take three requests for each.
func (d *delivery) dropTooOld(ctx context.Context, resource pcommon.Resource) error {
	ends := oldEnds(slices.Concat(d.rejected, d.unsent))
	var failure error
	accepts := func(i int) bool {
		err := d.Send(ctx, newProbe(resource, ends[i].AsTime()))
		if err != nil && !rejectsData(err) {
			failure = err
		}
		return err == nil || failure != nil
	}
	if len(ends) == 0 || accepts(0) {
		return failure
	}
	refused := 1
	if !d.StopAtOld {
		refused = sort.Search(len(ends), accepts)
	}
	if failure != nil || refused == 0 {
		return failure
	}
	// The back end may have begun to reject everything meanwhile.
	if err := d.Send(ctx, newProbe(resource, time.Now())); err != nil {
		return err
	}

	limit := ends[refused-1]
	cause := fmt.Errorf("%w (%s)", ErrTooOld, time.Since(limit.AsTime()).Round(time.Second))
	if d.StopAtOld {
		return cause
	}
	d.rejected, d.unsent = d.dropUpTo(limit, d.rejected), d.dropUpTo(limit, d.unsent)
	d.dropCause = cause
	return nil
}

// oldEnds returns the distinct times at which old spans end, earliest first.
func oldEnds(parts []ptrace.Traces) (ends []pcommon.Timestamp) {
	for _, part := range slices.DeleteFunc(parts, holdsEvents) {
		for span := range allSpans(part) {
			if time.Since(span.EndTimestamp().AsTime()) > leastAgeLimit {
				ends = append(ends, span.EndTimestamp())
			}
		}
	}
	slices.Sort(ends)
	return slices.Compact(ends)
}

// dropUpTo returns the parts without the spans that end at limit or before.
func (d *delivery) dropUpTo(limit pcommon.Timestamp, parts []ptrace.Traces) (kept []ptrace.Traces) {
	for _, part := range parts {
		if holdsEvents(part) {
			kept = append(kept, part)
			continue
		}
		young := stepfilter.Select(part, func(_ ptrace.ScopeSpans, span ptrace.Span) bool {
			return span.EndTimestamp() > limit
		})
		d.dropped += part.SpanCount() - young.SpanCount()
		if count, paced := d.plan.backlog[part]; paced {
			d.plan.backlog[young] = count
		}
		if young.SpanCount() > 0 {
			kept = append(kept, young)
		}
	}
	return kept
}

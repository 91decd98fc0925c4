package event

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// ArrivalSkew is how long before the start of a server's own span a recording may stamp the arrival.
const ArrivalSkew = int64(time.Second)

// HasTimes reports whether a server's own span has a start and an end that can be true.
func HasTimes(s ptrace.Span) bool {
	return s.StartTimestamp() > 0 && s.StartTimestamp() <= s.EndTimestamp() && s.EndTimestamp() <= LatestTime
}

type noNewInstances struct{}

// WithNoNewInstances marks a call in which finished files are sent: every instance in them has sent
// its first batch. A server's span that those instances have passed is then in no recording.
func WithNoNewInstances(ctx context.Context) context.Context {
	return context.WithValue(ctx, noNewInstances{}, true)
}

// NoNewInstances reports whether a call has that mark.
func NoNewInstances(ctx context.Context) bool { return ctx.Value(noNewInstances{}) != nil }

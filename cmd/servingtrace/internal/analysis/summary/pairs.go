package summary

import (
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

// half is what is kept of a request span until its other half comes.
type half struct {
	role, host, outcome string
	partial             bool
	// handOver is the end of a prefill half's prefill, or a decode half's arrival. It is zero if unknown.
	handOver int64
}

func newHalf(resource pcommon.Map, span ptrace.Span) half {
	attrs := span.Attributes()
	h := half{
		role: semconv.Text(attrs, semconv.Role), host: semconv.Text(resource, semconv.HostName),
		outcome: semconv.Text(attrs, semconv.Outcome), partial: semconv.Flag(attrs, semconv.Partial),
	}
	if h.role == semconv.Decode {
		h.handOver = int64(span.StartTimestamp())
	} else if seconds, ok := semconv.Number(attrs, semconv.TimeToFirstToken); ok {
		h.handOver = int64(span.StartTimestamp()) + int64(seconds*1e9)
	}
	return h
}

type hostPair struct{ prefill, decode string }

// pairs matches the halves of disaggregated requests.
type pairs struct {
	halves Halves[half]
	// skew is the least by which each decode host's clock must be behind a prefill host's.
	skew map[hostPair]time.Duration
}

func newPairs() pairs {
	return pairs{skew: map[hostPair]time.Duration{}}
}

// add returns the prefill half of the pair that h completes, if it does.
func (p *pairs) add(trace pcommon.TraceID, h half) (prefill half, paired bool) {
	if h.role == "" {
		return half{}, false
	}
	prefill, decode, paired := p.halves.Add(trace, h.role, h)
	if !paired {
		return half{}, false
	}
	if behind := time.Duration(prefill.handOver - decode.handOver); behind > 0 && prefill.host != decode.host {
		hosts := hostPair{prefill.host, decode.host}
		p.skew[hosts] = max(p.skew[hosts], behind)
	}
	return prefill, true
}

// Warnings returns what the reader must know to trust the traces.
func (s *Summary) Warnings() (warnings []string) {
	for hosts, behind := range s.pairs.skew {
		behind = behind.Truncate(time.Microsecond) + time.Microsecond
		warnings = append(warnings, fmt.Sprintf(
			"decode begins before prefill ends: the clock of %[1]s is at least %[3]s behind that of %[2]s. Nothing was shifted; --clock-offset %[1]s=%[3]s would",
			hosts.decode, hosts.prefill, behind))
	}
	slices.Sort(warnings)
	return warnings
}

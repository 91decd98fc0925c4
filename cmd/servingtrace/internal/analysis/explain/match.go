package explain

import (
	"encoding/hex"
	"regexp"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
)

// shortestTracePrefix is how Jaeger abbreviates a trace id. Fewer digits would match other traces by chance.
const shortestTracePrefix = 7

// Fit says how well an id fits a request. A greater one is better.
type Fit int

// The fits.
const (
	NoFit Fit = iota
	// Prefix is a beginning of any of its ids.
	Prefix
	// Exact is one of the ids that a client has: the response's, the one that it sent, or the trace's.
	Exact
	// EngineID is the id that tells apart the choices of one call.
	EngineID
)

var (
	// endpointPrefix is what a server puts before the X-Request-Id that a client sent.
	endpointPrefix = regexp.MustCompile(`^[a-z]+[-_]`)
	traceParent    = regexp.MustCompile(`^[0-9a-f]{2}-([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}$`)
	tracePrefix    = regexp.MustCompile(`^[0-9a-f]{0,32}$`)
)

// Query is an id as a user gave it.
type Query struct {
	text string
	// trace is empty unless the text could be of a trace id.
	trace string
}

// NewQuery takes any id of a request, a beginning of one, or a traceparent.
func NewQuery(text string) Query {
	q := Query{text: text}
	lower := strings.ToLower(text)
	if parts := traceParent.FindStringSubmatch(lower); parts != nil {
		q.trace = parts[1]
	} else if len(lower) >= shortestTracePrefix && tracePrefix.MatchString(lower) {
		q.trace = lower
	}
	return q
}

// MayBeTrace reports whether FitTrace can succeed.
func (q Query) MayBeTrace() bool { return q.trace != "" }

// FitID holds the query against an id of the engine or of a response.
func (q Query) FitID(id string) Fit {
	if !strings.Contains(id, q.text) {
		return NoFit
	}
	sent := id[len(endpointPrefix.FindString(id)):]
	switch {
	case id == q.text, sent == q.text:
		return Exact
	case strings.HasPrefix(id, q.text), strings.HasPrefix(sent, q.text):
		return Prefix
	}
	return NoFit
}

// FitTrace holds the query against a trace id.
func (q Query) FitTrace(trace pcommon.TraceID) Fit {
	switch digits := hex.EncodeToString(trace[:]); {
	case q.trace == digits:
		return Exact
	case q.trace != "" && strings.HasPrefix(digits, q.trace):
		return Prefix
	}
	return NoFit
}

// Best returns the requests that fit best, in their order.
func (q Query) Best(requests []*records.Request) (found []*records.Request) {
	best := Prefix
	for _, r := range requests {
		fit := max(q.FitID(r.ID), q.FitID(r.PrefillID), q.FitID(r.ResponseID), q.FitTrace(r.Trace))
		if r.ID == q.text && r.ID != r.ResponseID {
			fit = EngineID
		}
		if fit > best {
			best, found = fit, nil
		}
		if fit == best {
			found = append(found, r)
		}
	}
	return found
}

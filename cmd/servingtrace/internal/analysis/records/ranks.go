package records

import (
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/experts"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/operators"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// Ranks holds the sums of the spans that tell of single ranks.
type Ranks struct {
	Experts   experts.Models
	Operators operators.Ranks
}

func (r *Ranks) add(host string, span ptrace.Span) {
	if span.Name() == semconv.RankWork {
		r.Operators.Add(host, span)
	} else {
		r.Experts.Add(host, span)
	}
}

func (r *Reader) sendRankSpans(traces ptrace.Traces) {
	for resource, span := range semconv.Derived(traces) {
		if !semconv.IsOfRank(span.Name()) {
			continue
		}
		for _, consumer := range r.consumers {
			if consumer.Rank != nil {
				consumer.Rank(semconv.Text(resource, semconv.HostName), span)
			}
		}
	}
}

// HasFigures reports whether there is anything to report. Workers' files alone may give only the load of experts.
func (rec *Recording) HasFigures() bool { return !rec.Empty() || len(rec.Experts) > 0 }

package tables

import (
	"io"
	"slices"
	"strconv"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

type (
	request = *records.Request
	value   = records.Value
)

// Requests writes request.csv.
func Requests(out io.Writer, rec *records.Recording) error {
	start := func(r request) int64 { return r.Start }
	columns := []column[request]{
		text("http_rid", func(r request) string { return r.ID }),
		datetime("start_datetime", start),
		epoch("start_time(ms)", start),
		measured[request](measure.InputTokens),
		measured[request](measure.OutputTokens),
		measuredAs[request]("execution_time(ms)", measure.EndToEnd),
		measuredAs[request]("queue_wait_time(ms)", measure.TimeInQueue),
		measuredAs[request]("first_token_latency(ms)", measure.TimeToFirstToken),
		number("cache_hit_rate", func(r request) value { return r.Get(measure.CachedTokens) / r.InputTokens() }),

		text("outcome", func(r request) string { return r.Outcome }),
		word("partial", func(r request) string { return strconv.FormatBool(r.Partial) }),
		text("role", func(r request) string { return r.Role }),
		text("hostname", func(r request) string { return r.Host }),
		measuredAs[request]("prefill_time(ms)", measure.TimeInPrefill),
		measuredAs[request]("decode_time(ms)", measure.TimeInDecode),
		measured[request](measure.TimePerOutputToken),
		measured[request](measure.Steps),
		measured[request](measure.Preemptions),
	}
	for i, part := range semconv.BudgetParts {
		columns = append(columns, number("budget_"+part+"(ms)", func(r request) value { return r.Budget[i] }))
	}
	columns = append(columns,
		word("bottleneck", request.Bottleneck),
		text("blamed_rid", func(r request) string { return r.BlamedID }),
		measured[request](measure.CostToOthers),
		word("trace_id", func(r request) string { return r.Trace.String() }),

		isoTime("start_iso", start),
		isoTime("end_iso", func(r request) int64 { return r.End }),
		text("model", func(r request) string { return r.Model }),
		text("tenant", func(r request) string { return r.Tenant }),
	)
	return write(out, withOtherMeasurements(columns, measure.OfRequest), slices.Values(rec.Requests))
}

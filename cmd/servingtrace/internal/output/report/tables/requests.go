package tables

import (
	"io"
	"slices"
	"strconv"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

type (
	request = *records.Request
	value   = records.Value
)

// Requests writes request.csv.
func Requests(out io.Writer, run *records.Run) error {
	start := func(r request) int64 { return r.Start }
	columns := []column[request]{
		text("http_rid", func(r request) string { return r.ID }),
		datetime("start_datetime", start),
		epoch("start_time(ms)", start),
		number("recv_token_size", func(r request) value { return r.InputTokens }),
		number("reply_token_size", func(r request) value { return r.OutputTokens }),
		number("execution_time(ms)", func(r request) value { return r.EndToEnd }),
		number("queue_wait_time(ms)", func(r request) value { return r.Queue }),
		number("first_token_latency(ms)", func(r request) value { return r.FirstToken }),
		number("cache_hit_rate", func(r request) value { return r.CachedTokens / r.InputTokens }),

		text("outcome", func(r request) string { return r.Outcome }),
		word("partial", func(r request) string { return strconv.FormatBool(r.Partial) }),
		text("role", func(r request) string { return r.Role }),
		text("hostname", func(r request) string { return r.Host }),
		number("prefill_time(ms)", func(r request) value { return r.Prefill }),
		number("decode_time(ms)", func(r request) value { return r.Decode }),
		number("time_per_output_token(ms)", func(r request) value { return r.PerToken }),
		number("steps", func(r request) value { return r.Steps }),
		number("preemptions", func(r request) value { return r.Preemptions }),
	}
	for i, part := range semconv.BudgetParts {
		columns = append(columns, number("budget_"+part+"(ms)", func(r request) value { return r.Budget[i] }))
	}
	columns = append(columns,
		word("bottleneck", request.Bottleneck),
		text("blamed_rid", func(r request) string { return r.BlamedID }),
		number("cost_to_others(ms)", func(r request) value { return r.CostToOthers }),
		word("trace_id", func(r request) string { return r.Trace.String() }),
	)
	return write(out, columns, slices.Values(run.Requests))
}

package tables

import (
	"io"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
)

type forward struct {
	*records.Forward
	worker *records.Worker
	index  int
}

// Forwards writes forward.csv.
func Forwards(out io.Writer, rec *records.Recording) error {
	firstOnHost := map[string]int64{}
	for _, worker := range rec.Workers {
		if first, ok := firstOnHost[worker.Host]; !ok || worker.Forwards[0].Start < first {
			firstOnHost[worker.Host] = worker.Forwards[0].Start
		}
	}
	start := func(f forward) int64 { return f.Start }
	end := func(f forward) int64 { return f.End }
	columns := []column[forward]{
		word("name", func(forward) string { return "forward" }),
		number("relative_start_time(ms)", func(f forward) value {
			return records.Milliseconds(f.Start - firstOnHost[f.worker.Host])
		}),
		datetime("start_datetime", start),
		datetime("end_datetime", end),
		number("during_time(ms)", forward.Duration),
		number("bubble_time(ms)", forward.bubble),
		number("batch_size", func(f forward) value { return f.Step.BatchSize() }),
		word("batch_type", func(f forward) string { return batchTypes[f.Step.Phase] }),
		number("forward_iter", func(f forward) value { return value(f.index + 1) }),
		text("dp_rank", func(f forward) string { return f.worker.Scheduler.Rank }),
		text("prof_id", func(f forward) string { return profID(f.worker.Process) }),
		text("hostname", func(f forward) string { return f.worker.Host }),
		epoch("start_time(ms)", start),
		epoch("end_time(ms)", end),

		word("trace_id", func(f forward) string { return f.Step.Trace.String() }),
		isoTime("start_iso", start),
		isoTime("end_iso", end),
	}
	return write(out, columns, func(yield func(forward) bool) {
		for _, worker := range rec.Workers {
			for i, pass := range worker.Forwards {
				if !yield(forward{pass, worker, i}) {
					return
				}
			}
		}
	})
}

// bubble returns the time until the worker's next forward pass.
func (f forward) bubble() value {
	if f.index+1 == len(f.worker.Forwards) {
		return records.Unknown
	}
	return records.Milliseconds(f.worker.Forwards[f.index+1].Start - f.End)
}

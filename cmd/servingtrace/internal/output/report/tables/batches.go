package tables

import (
	"io"
	"strconv"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

var batchTypes = map[string]string{semconv.Prefill: "Prefill", semconv.Decode: "Decode", semconv.Mixed: "Prefill, Decode"}

// batch is a step's scheduling pass or its execution.
type batch struct {
	records.Interval
	step *records.Step
}

// Batches writes batch.csv, which has two rows for a step.
func Batches(out io.Writer, run *records.Run) error {
	return write(out, batchColumns(), func(yield func(batch) bool) {
		for _, step := range run.Steps {
			schedule, execute := batch{step.Schedule, step}, batch{step.Execute, step}
			schedule.Name, execute.Name = "batchFrameworkProcessing", "modelExec"
			if step.Scheduler.Engine == "mindie" {
				schedule.Name = "BatchSchedule"
			}
			if schedule.End != 0 && !yield(schedule) || !yield(execute) {
				return
			}
		}
	})
}

func batchColumns() []column[batch] {
	start, end := func(b batch) int64 { return b.Start }, func(b batch) int64 { return b.End }
	columns := []column[batch]{
		word("name", func(b batch) string { return b.Name }),
		absent[batch]("res_list"),
		datetime("start_datetime", start),
		datetime("end_datetime", end),
		number("during_time(ms)", batch.Duration),
		word("batch_type", func(b batch) string { return batchTypes[b.step.Phase] }),
		text("prof_id", func(b batch) string { return profID(b.step.Scheduler.Process) }),
		number("batch_size", func(b batch) value { return b.step.Requests }),
		text("dp_rank", func(b batch) string { return b.step.Scheduler.Rank }),
		epoch("start_time(ms)", start),
		epoch("end_time(ms)", end),
		number("prefill_batch_size", func(b batch) value { return b.step.PrefillRequests }),
		number("decode_batch_size", func(b batch) value { return b.step.Requests - b.step.PrefillRequests }),
		number("prefill_scheduled_tokens", func(b batch) value { return b.step.PrefillTokens }),
		number("decode_scheduled_tokens", func(b batch) value { return b.step.Tokens - b.step.PrefillTokens }),
		number("total_scheduled_tokens", func(b batch) value { return b.step.Tokens }),
		absent[batch]("total_blocks"),
		absent[batch]("used_blocks"),
		number("free_blocks", func(b batch) value { return b.step.FreeBlocks }),
		absent[batch]("blocks_allocated"),
		absent[batch]("blocks_freed"),
		number("kvcache_usage_rate", func(b batch) value { return b.step.KVUsage }),
		absent[batch]("accepted_ratio"),
		absent[batch]("accepted_ratio_per_pos"),

		number("waiting", func(b batch) value { return b.step.Waiting }),
		number("running", func(b batch) value { return b.step.Running }),
		number("swapped", func(b batch) value { return b.step.Swapped }),
		number("context_tokens", func(b batch) value { return b.step.ContextTokens }),
		word("slow", batch.slow),
		number("expected_exec_time(ms)", func(b batch) value { return b.step.Expected }),
		text("slow_stage", func(b batch) string { return b.step.SlowStage }),
		text("suspect_rid", func(b batch) string { return b.step.Suspect }),
		word("trace_id", func(b batch) string { return b.step.Trace.String() }),
	}
	for _, figure := range records.DeviceFigures() {
		columns = append(columns, number(figure.Key+"(ms)", func(b batch) value { return figure.Of(b.step) }))
	}
	return columns
}

// slow is empty for a step that nothing was expected of, such as one of the first.
func (b batch) slow() string {
	if !b.step.Slow && !b.step.Expected.Known() {
		return ""
	}
	return strconv.FormatBool(b.step.Slow)
}

func profID(p records.Process) string { return p.Host + "-" + strconv.FormatInt(p.PID, 10) }

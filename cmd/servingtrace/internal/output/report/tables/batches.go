package tables

import (
	"cmp"
	"io"
	"strconv"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// The names that msServiceProfiler gives a step's rows.
const (
	defaultScheduleRowName = "batchFrameworkProcessing"
	executeRowName         = "modelExec"
)

var batchTypes = map[string]string{semconv.Prefill: "Prefill", semconv.Decode: "Decode", semconv.Mixed: "Prefill, Decode"}

// batch is a step's scheduling pass or its execution.
type batch struct {
	records.Interval
	step *records.Step
}

// Batches writes batch.csv, which has two rows for a step.
func Batches(out io.Writer, rec *records.Recording) error {
	return write(out, batchColumns(), func(yield func(batch) bool) {
		for _, step := range rec.Steps {
			scheduleName := cmp.Or(engine.NamedOrBlank(step.Scheduler.Engine).ScheduleRowName, defaultScheduleRowName)
			if step.Schedule.End != 0 && !yield(batch{step.Schedule.Named(scheduleName), step}) {
				return
			}
			if !step.Unended && !yield(batch{step.Execute.Named(executeRowName), step}) {
				return
			}
		}
	})
}

func batchColumns() []column[batch] {
	start := func(b batch) int64 { return b.Start }
	end := func(b batch) int64 { return b.End }
	columns := []column[batch]{
		word("name", func(b batch) string { return b.Name }),
		absent[batch]("res_list"),
		datetime("start_datetime", start),
		datetime("end_datetime", end),
		number("during_time(ms)", batch.Duration),
		word("batch_type", func(b batch) string { return batchTypes[b.step.Phase] }),
		text("prof_id", func(b batch) string { return profID(b.step.Scheduler.Process) }),
		measured[batch](measure.BatchRequests),
		text("dp_rank", func(b batch) string { return b.step.Scheduler.Rank }),
		epoch("start_time(ms)", start),
		epoch("end_time(ms)", end),
		measured[batch](measure.BatchPrefillRequests),
		number("decode_batch_size", func(b batch) value { return b.step.BatchSize() - b.step.PrefillRequests() }),
		measured[batch](measure.BatchPrefillTokens),
		number("decode_scheduled_tokens", func(b batch) value { return b.step.Tokens() - b.step.PrefillTokens() }),
		measured[batch](measure.BatchTokens),
		absent[batch]("total_blocks"),
		absent[batch]("used_blocks"),
		measured[batch](measure.FreeBlocks),
		absent[batch]("blocks_allocated"),
		absent[batch]("blocks_freed"),
		measured[batch](measure.CacheUsage),
		absent[batch]("accepted_ratio"),
		absent[batch]("accepted_ratio_per_pos"),

		measured[batch](measure.Waiting),
		measured[batch](measure.Running),
		measured[batch](measure.Swapped),
		measured[batch](measure.BatchContext),
		word("slow", batch.slow),
		measured[batch](measure.ExpectedDuration),
		text("slow_stage", func(b batch) string { return b.step.SlowStage }),
		text("suspect_rid", func(b batch) string { return b.step.Suspect }),
		word("trace_id", func(b batch) string { return b.step.Trace.String() }),
	}
	for _, id := range records.DeviceIDs {
		columns = append(columns, measured[batch](id))
	}
	columns = append(columns, isoTime("start_iso", start), isoTime("end_iso", end))
	return withOtherMeasurements(columns, measure.OfStep)
}

// Get implements records.Measured.
func (b batch) Get(id measure.ID) value { return b.step.Get(id) }

// slow is empty for a step with no expected duration, such as one of the first.
func (b batch) slow() string {
	if !b.step.Slow && !b.step.Expected().Known() {
		return ""
	}
	return strconv.FormatBool(b.step.Slow)
}

func profID(p records.Process) string { return p.Host + "-" + strconv.FormatInt(p.PID, 10) }

package event

import (
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// Details holds what only a few events carry.
type Details struct {
	// RequestID is set on Queued by a source whose front end can know the request by another id.
	// On Arrived, CallID is shared by the arrivals that belong in one trace.
	engine.RequestID
	// ResponseID is the id that the client saw.
	ResponseID string
	// MayBeProbe is whether the engine also queues requests of its own like this
	// one, which only the lack of a front end's events gives away.
	MayBeProbe bool
	// Side is as in Process, for this request alone.
	Side string
	// Rank is the data-parallel rank of the scheduler or worker.
	Rank string
	// Outcome is a value of semconv.Outcome.
	Outcome string
	// TraceParent is the caller's W3C trace context.
	TraceParent string
	// Attributes are copied to the span of the stage or the request.
	Attributes []Attribute
	Profile    Profile
	Table      Table
}

// Profile is the course of a Profiled step. Times are nanoseconds after the event.
// The schedule's are both zero if it was not seen, and so are the sampling's.
type Profile struct {
	// Phase is a value of semconv.StepPhase, or empty.
	Phase string
	// PhaseInferred is whether what Phase counts as decoding may be prefill work.
	PhaseInferred bool
	// ExecuteStart is above zero if the device was still on the step before.
	ExecuteStart, ExecuteEnd   int64
	ScheduleStart, ScheduleEnd int64
	// SampleStart and SampleEnd are of a sampling call that follows the execution.
	SampleStart, SampleEnd int64
}

// Attribute has a string, int64, float64 or bool as its Value.
type Attribute struct {
	Key   string
	Value any
}

// PutAttributes copies attributes into a span's.
func PutAttributes(into pcommon.Map, attributes []Attribute) {
	for _, a := range attributes {
		_ = into.PutEmpty(a.Key).FromRaw(a.Value) // It takes all four types.
	}
}

const (
	keyFrontEndIDs = "front_end_ids"
	keyAttributes  = "attributes"
	keyTableCells  = "table_cells"
)

// field is a field of Details, with its key in OTLP.
type field[T any] struct {
	key   string
	value *T
}

func (d *Details) texts() [7]field[string] {
	return [...]field[string]{
		{"response_id", &d.ResponseID},
		{"call_id", &d.CallID},
		{"side", &d.Side},
		{"rank", &d.Rank},
		{"outcome", &d.Outcome},
		{"traceparent", &d.TraceParent},
		{"phase", &d.Profile.Phase},
	}
}

func (d *Details) flags() [3]field[bool] {
	return [...]field[bool]{
		{"via_front_end", &d.ViaFrontEnd},
		{"may_be_probe", &d.MayBeProbe},
		{"phase_inferred", &d.Profile.PhaseInferred},
	}
}

func (d *Details) integers() [8]field[int64] {
	return [...]field[int64]{
		{"execute_start", &d.Profile.ExecuteStart},
		{"execute_end", &d.Profile.ExecuteEnd},
		{"schedule_start", &d.Profile.ScheduleStart},
		{"schedule_end", &d.Profile.ScheduleEnd},
		{"sample_start", &d.Profile.SampleStart},
		{"sample_end", &d.Profile.SampleEnd},
		{"table_rank", &d.Table.Rank},
		{"table_layers", &d.Table.Layers},
	}
}

func (d *Details) encode(attrs pcommon.Map) {
	for _, f := range d.texts() {
		if *f.value != "" {
			attrs.PutStr(f.key, *f.value)
		}
	}
	for _, f := range d.flags() {
		if *f.value {
			attrs.PutBool(f.key, true)
		}
	}
	for _, f := range d.integers() {
		if *f.value != 0 {
			attrs.PutInt(f.key, *f.value)
		}
	}
	if len(d.FrontEndIDs) > 0 {
		ids := attrs.PutEmptySlice(keyFrontEndIDs)
		for _, id := range d.FrontEndIDs {
			ids.AppendEmpty().SetStr(id)
		}
	}
	if len(d.Table.Cells) > 0 {
		attrs.PutEmptyBytes(keyTableCells).FromRaw(d.Table.Cells)
	}
	if len(d.Attributes) > 0 {
		PutAttributes(attrs.PutEmptyMap(keyAttributes), d.Attributes)
	}
}

func decodeDetails(attrs pcommon.Map) *Details {
	d := &Details{}
	for _, f := range d.texts() {
		*f.value = semconv.Text(attrs, f.key)
	}
	for _, f := range d.flags() {
		*f.value = semconv.Flag(attrs, f.key)
	}
	for _, f := range d.integers() {
		*f.value = integer(attrs, f.key)
	}
	if ids, ok := attrs.Get(keyFrontEndIDs); ok && ids.Type() == pcommon.ValueTypeSlice {
		for _, id := range ids.Slice().All() {
			d.FrontEndIDs = append(d.FrontEndIDs, id.Str())
		}
	}
	if cells, ok := attrs.Get(keyTableCells); ok && cells.Type() == pcommon.ValueTypeBytes {
		d.Table.Cells = cells.Bytes().AsRaw()
	}
	if attributes, ok := attrs.Get(keyAttributes); ok && attributes.Type() == pcommon.ValueTypeMap {
		for key, value := range attributes.Map().All() {
			switch raw := value.AsRaw().(type) {
			case string, int64, float64, bool:
				d.Attributes = append(d.Attributes, Attribute{key, raw})
			}
		}
	}
	return d
}

package event

import (
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// Details holds what only a few events carry.
type Details struct {
	// ResponseID is the id that the client saw.
	ResponseID string
	// Origins lists the ids that a Queued request may have arrived under,
	// likeliest first, where they can differ from Name.
	Origins []string
	// Family is the id that a Queued request shares with the other choices of
	// one call, or empty if it is not such a choice.
	Family string
	// Served is whether a Queued request's id shows that it came through a front end.
	Served bool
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
}

// QueuedDetails returns what a Queued event says about the client's call, given the request's id.
func QueuedDetails(id engine.RequestID) *Details {
	return &Details{Origins: id.FrontEndIDs, Family: id.CallID, Served: id.ViaFrontEnd}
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
	keyOrigins    = "origins"
	keyAttributes = "attributes"
)

type field[T any] struct {
	key   string
	value *T
}

func (d *Details) texts() [6]field[string] {
	return [...]field[string]{
		{"response_id", &d.ResponseID},
		{"family", &d.Family},
		{"side", &d.Side},
		{"rank", &d.Rank},
		{"outcome", &d.Outcome},
		{"traceparent", &d.TraceParent},
	}
}

func (d *Details) flags() [2]field[bool] {
	return [...]field[bool]{{"served", &d.Served}, {"may_be_probe", &d.MayBeProbe}}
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
	if len(d.Origins) > 0 {
		origins := attrs.PutEmptySlice(keyOrigins)
		for _, origin := range d.Origins {
			origins.AppendEmpty().SetStr(origin)
		}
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
		*f.value = flag(attrs, f.key)
	}
	if origins, ok := attrs.Get(keyOrigins); ok && origins.Type() == pcommon.ValueTypeSlice {
		for _, origin := range origins.Slice().All() {
			d.Origins = append(d.Origins, origin.Str())
		}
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

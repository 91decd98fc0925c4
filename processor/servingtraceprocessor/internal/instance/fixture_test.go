package instance_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/state"
	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/instance"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/serverspan"
)

// The tests give times in milliseconds.
const ms = int64(time.Millisecond)

// rig sends batches to one instance.
type rig struct {
	*instance.Instance
	t     *testing.T
	env   instance.Environment
	tally instance.Tally
	out   ptrace.Traces
	// sequences holds the number of each sender's last batch.
	sequences map[string]int64
	// record is what save has stored.
	record state.Record
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, out: ptrace.NewTraces(), sequences: map[string]int64{}, record: state.Record{}}
	r.env = instance.Environment{
		RequestTimeout: time.Minute, MaxOpenRequests: 100, SenderWait: time.Hour,
		Tally: &r.tally, ServerSpans: serverspan.NewMatcher(false),
	}
	r.Instance = instance.New(event.Header{}, r.env)
	return r
}

// batch returns a sender's next batch.
func (r *rig) batch(sender string, watermark int64, events ...event.Event) *event.Batch {
	r.sequences[sender]++
	if watermark != event.EndOfTime {
		watermark *= ms
	}
	header := event.Header{Sender: sender, Sequence: r.sequences[sender], Watermark: watermark}
	return &event.Batch{Header: header, Resource: pcommon.NewMap(), Events: events}
}

func (r *rig) receive(batch *event.Batch) {
	require.NoError(r.t, r.Take(batch))
	require.False(r.t, r.Work(r.out))
}

func (r *rig) end() {
	r.Abandon()
	require.False(r.t, r.Work(r.out))
}

func (r *rig) send(sender string, watermark int64, events ...event.Event) {
	r.receive(r.batch(sender, watermark, events...))
}

// store applies changes to a record, as the processor's storage does.
func store(t *testing.T, record state.Record, changes state.Changes) {
	for name, value := range changes {
		delete(record, name)
		if value != nil {
			part, err := state.Encode(value)
			require.NoError(t, err)
			record[name] = part
		}
	}
}

func (r *rig) save() {
	store(r.t, r.record, r.Changes())
	r.MarkSaved()
}

// restart goes on from what was saved.
func (r *rig) restart() {
	restored, err := instance.Restore(r.record, r.env, r.out)
	require.NoError(r.t, err)
	r.Instance = restored
}

func (r *rig) spans() testkit.Spans {
	var sink testkit.Sink
	require.NoError(r.t, sink.ConsumeTraces(r.t.Context(), r.out))
	return sink.Spans()
}

// requestAttributes returns one attribute of each request, in the order in which they went out.
func (r *rig) requestAttributes(key string) (values []any) {
	for _, span := range semconv.Derived(r.out) {
		if span.Name() == semconv.Request {
			values = append(values, span.Attributes().AsRaw()[key])
		}
	}
	return values
}

func process(pid, parent int64) *event.Process {
	return &event.Process{Host: "here", PID: pid, Parent: parent, Traits: event.Traits{MemberCounts: event.Positions}}
}

func about(kind event.Kind, p *event.Process, id string, at int64) event.Event {
	return event.Event{Kind: kind, Process: p, Name: id, Start: at * ms, End: at * ms}
}

// prefillStep is the scheduling and the execution of a request's prefill, which take 10 ms together.
func prefillStep(p *event.Process, id string, at int64) []event.Event {
	member := event.Bare([]byte(id))
	member.StepIndex, member.Computed, member.Prompt, member.Scheduled = 0, 0, 100, 100
	members := new(event.ListBuilder).List(member)
	return []event.Event{
		{Kind: event.Scheduled, Process: p, Members: members, Start: at * ms, End: (at + 1) * ms},
		{Kind: event.Executed, Process: p, Members: members, Start: (at + 1) * ms, End: (at + 10) * ms},
	}
}

// life is all the events of a request of one step, in order.
func life(p *event.Process, id string, at int64) []event.Event {
	return slices.Concat(
		[]event.Event{about(event.Arrived, p, id, at), about(event.Queued, p, id, at+1)},
		prefillStep(p, id, at+2),
		[]event.Event{about(event.Released, p, id, at+13), about(event.Responded, p, id, at+14)},
	)
}

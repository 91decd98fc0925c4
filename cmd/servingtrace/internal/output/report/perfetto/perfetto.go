// Package perfetto writes derived spans in Chrome's trace event format, as they come.
package perfetto

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-faster/jx"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// Writer shows each process with its steps, and each host's requests beside them.
type Writer struct {
	out     io.Writer
	encoder jx.Encoder
	groups  map[string]int
	tracks  map[trackKey]*track
	threads int
	// origin is time zero: the start of the day before the first span, since spans that come later can be older.
	// Viewers read microseconds as doubles, which cannot hold an epoch to the nanosecond.
	origin  int64
	written bool
	limit   limit
}

type trackKey struct{ group, name string }

// track spreads its slices over lanes, since those of one thread must nest.
type track struct {
	pid   int
	name  string
	lanes []*lane
}

type lane struct {
	pid, tid int
	// open holds the ends of the slices that enclose the latest one, outermost first.
	open        []int64
	latestStart int64
}

// NewWriter returns a Writer that has written nothing yet. Its file stays within about maxBytes; zero lifts the limit.
func NewWriter(out io.Writer, maxBytes int) *Writer {
	w := &Writer{out: out, groups: map[string]int{}, tracks: map[trackKey]*track{}, limit: limit{maxBytes: maxBytes}}
	w.encoder.RawStr(`{"traceEvents":[`)
	return w
}

// Add writes the derived spans among traces.
func (w *Writer) Add(traces ptrace.Traces) error {
	records.Trees(traces, func(tree records.Tree) {
		if w.origin == 0 {
			const day = int64(24 * time.Hour)
			w.origin = (int64(tree.Root.StartTimestamp())/day - 1) * day
		}
		if !w.limit.admits(tree.Root, len(w.encoder.Bytes())) {
			return
		}
		if tree.Root.Name() == semconv.Step {
			w.addStep(tree)
		} else {
			w.addRequest(tree)
		}
	})
	return w.flush()
}

// LeftOut says in a sentence what did not fit into the file. It is empty if all did.
func (w *Writer) LeftOut() string { return w.limit.leftOut() }

// Close ends the file.
func (w *Writer) Close() error {
	if note := w.LeftOut(); note != "" {
		// A track of its own, since viewers show no other kind of note.
		span := ptrace.NewSpan()
		span.SetStartTimestamp(pcommon.Timestamp(w.limit.thinned.Start))
		span.SetEndTimestamp(pcommon.Timestamp(w.limit.thinned.End))
		w.slice(w.lane(trackKey{"servingtrace", "left out"}, span, false), note, span, nil)
	}
	w.encoder.RawStr(fmt.Sprintf("\n],\"displayTimeUnit\":\"ms\",\"baseTimeNanoseconds\":%d}\n", w.origin))
	return w.flush()
}

func (w *Writer) flush() error {
	count, err := w.out.Write(w.encoder.Bytes())
	w.limit.flushed += count
	w.encoder.Reset()
	return err
}

func (w *Writer) addStep(tree records.Tree) {
	for _, span := range inOrder(tree.Descendants) {
		group := tree.ProcessOf(span).String()
		switch span.Name() {
		case semconv.Schedule:
			w.slice(w.lane(trackKey{group, semconv.Schedule}, span, false), span.Name(), span, nil)
		case semconv.ExecuteModel:
			name := strings.TrimSpace(semconv.Text(span.Attributes(), semconv.StepPhase) + " step")
			w.slice(w.lane(trackKey{group, semconv.ExecuteModel}, span, false), name, span, &tree.Root)
		default:
			w.slice(w.lane(trackKey{group, "stages"}, span, true), span.Name(), span, nil)
		}
	}
}

func (w *Writer) addRequest(tree records.Tree) {
	key := trackKey{semconv.Text(tree.Resource, semconv.HostName) + " requests", tree.Root.Name()}
	l := w.lane(key, tree.Root, false)
	w.slice(l, semconv.Text(tree.Root.Attributes(), semconv.RequestID), tree.Root, &tree.Root)
	for _, span := range inOrder(tree.Descendants) {
		// A stall can straddle a preemption. Viewers drop a slice that does not nest.
		if l.tryAdd(span, true) {
			w.slice(l, span.Name(), span, &span)
		} else {
			w.slice(w.lane(trackKey{key.group, span.Name()}, span, false), span.Name(), span, &span)
		}
	}
}

// inOrder sorts spans so that each comes before those that it encloses.
func inOrder(spans []ptrace.Span) []ptrace.Span {
	slices.SortStableFunc(spans, func(a, b ptrace.Span) int {
		return cmp.Or(cmp.Compare(a.StartTimestamp(), b.StartTimestamp()), cmp.Compare(b.EndTimestamp(), a.EndTimestamp()))
	})
	return spans
}

// lane returns the first lane of a track that has room for the span, and puts it there.
func (w *Writer) lane(key trackKey, span ptrace.Span, nest bool) *lane {
	t := w.tracks[key]
	if t == nil {
		if w.groups[key.group] == 0 {
			// Pids of different hosts can be equal, so these are our own.
			w.groups[key.group] = len(w.groups) + 1
			w.label("process_name", &lane{pid: w.groups[key.group]}, key.group)
		}
		t = &track{pid: w.groups[key.group], name: key.name}
		w.tracks[key] = t
	}
	for _, l := range t.lanes {
		if l.tryAdd(span, nest) {
			return l
		}
	}
	// Viewers take a thread whose id is a process's for that process's main thread.
	const firstThread = 1 << 20
	w.threads++
	l := &lane{pid: t.pid, tid: firstThread + w.threads}
	t.lanes = append(t.lanes, l)
	w.label("thread_name", l, t.name)
	l.tryAdd(span, nest)
	return l
}

// tryAdd puts a span on the lane if it begins after all that is there. With nest, it may also lie inside an open slice.
func (l *lane) tryAdd(span ptrace.Span, nest bool) bool {
	start, end := int64(span.StartTimestamp()), int64(span.EndTimestamp())
	depth := len(l.open)
	for depth > 0 && l.open[depth-1] <= start {
		depth--
	}
	fits := depth == 0 || nest && end <= l.open[depth-1]
	if !fits || start < l.latestStart {
		return false
	}
	l.open = append(l.open[:depth], end)
	l.latestStart = start
	return true
}

func (w *Writer) event(kind, name string, l *lane, fields func(*jx.Encoder)) {
	if w.written {
		w.encoder.RawStr(",")
	}
	w.written = true
	w.encoder.RawStr("\n")
	w.encoder.Obj(func(e *jx.Encoder) {
		e.Field("ph", func(e *jx.Encoder) { e.Str(kind) })
		e.Field("name", func(e *jx.Encoder) { e.Str(strings.ToValidUTF8(name, "\uFFFD")) })
		e.Field("pid", func(e *jx.Encoder) { e.Int(l.pid) })
		e.Field("tid", func(e *jx.Encoder) { e.Int(l.tid) })
		fields(e)
	})
}

func (w *Writer) label(what string, l *lane, name string) {
	w.event("M", what, l, func(e *jx.Encoder) {
		e.FieldStart("args")
		e.Obj(func(e *jx.Encoder) { writeValue(e, "name", pcommon.NewValueStr(name)) })
	})
}

// slice writes a span, with the attributes of details if that is not nil.
func (w *Writer) slice(l *lane, name string, span ptrace.Span, details *ptrace.Span) {
	w.event("X", name, l, func(e *jx.Encoder) {
		start, end := int64(span.StartTimestamp()), int64(span.EndTimestamp())
		e.Field("ts", func(e *jx.Encoder) { e.Float64(float64(start-w.origin) / 1e3) })
		e.Field("dur", func(e *jx.Encoder) { e.Float64(float64(end-start) / 1e3) })
		if details == nil || details.Attributes().Len() == 0 {
			return
		}
		e.FieldStart("args")
		e.Obj(func(e *jx.Encoder) {
			for key, value := range details.Attributes().All() {
				writeValue(e, key, value)
			}
		})
	})
}

func writeValue(e *jx.Encoder, key string, value pcommon.Value) {
	e.FieldStart(key)
	switch value.Type() {
	case pcommon.ValueTypeInt:
		e.Int64(value.Int())
	case pcommon.ValueTypeDouble:
		e.Float64(value.Double())
	case pcommon.ValueTypeBool:
		e.Bool(value.Bool())
	default:
		e.Str(strings.ToValidUTF8(value.AsString(), "\uFFFD"))
	}
}

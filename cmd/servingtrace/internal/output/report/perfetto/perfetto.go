// Package perfetto writes derived spans in Chrome's trace event format, as they come.
package perfetto

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-faster/jx"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// Writer shows each process with its steps, and each host's requests beside them.
type Writer struct {
	out     io.Writer
	encoder jx.Writer
	// names holds what each process is called.
	names   map[records.Process]string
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
	// end is that of the outermost of them.
	end int64
}

// NewWriter returns a Writer that has written nothing yet. Its file stays within about maxBytes; zero lifts the limit.
func NewWriter(out io.Writer, maxBytes int) *Writer {
	w := &Writer{out: out, groups: map[string]int{}, tracks: map[trackKey]*track{}, limit: limit{maxBytes: maxBytes}}
	w.names = map[records.Process]string{}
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
		if !w.limit.admits(tree.Root, len(w.encoder.Buf)) {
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
	count, err := w.out.Write(w.encoder.Buf)
	w.limit.flushed += count
	w.encoder.Reset()
	return err
}

func (w *Writer) addStep(tree records.Tree) {
	for _, span := range inOrder(tree.Descendants) {
		group := w.nameOf(tree.ProcessOf(span))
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

func (w *Writer) nameOf(process records.Process) string {
	name, known := w.names[process]
	if !known {
		name = process.String()
		w.names[process] = name
	}
	return name
}

func (w *Writer) addRequest(tree records.Tree) {
	key := trackKey{tree.Host + " requests", tree.Root.Name()}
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
		if order := cmp.Compare(a.StartTimestamp(), b.StartTimestamp()); order != 0 {
			return order
		}
		return cmp.Compare(b.EndTimestamp(), a.EndTimestamp())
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
	start := int64(span.StartTimestamp())
	for _, l := range t.lanes {
		// There is a lane for each request in flight, and nearly all are taken.
		if taken := !nest && start < l.end; !taken && l.tryAdd(span, nest) {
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
	l.latestStart, l.end = start, l.open[0]
	return true
}

// begin writes an event up to its last common field.
func (w *Writer) begin(kind, name string, l *lane) *jx.Writer {
	e := &w.encoder
	if w.written {
		e.Comma()
	}
	w.written = true
	e.RawStr("\n" + `{"ph":`)
	e.Str(kind)
	e.RawStr(`,"name":`)
	writeText(e, name)
	e.RawStr(`,"pid":`)
	e.Int(l.pid)
	e.RawStr(`,"tid":`)
	e.Int(l.tid)
	return e
}

func (w *Writer) label(what string, l *lane, name string) {
	e := w.begin("M", what, l)
	e.RawStr(`,"args":{"name":`)
	writeText(e, name)
	e.RawStr("}}")
}

// slice writes a span, with the attributes of details if that is not nil.
func (w *Writer) slice(l *lane, name string, span ptrace.Span, details *ptrace.Span) {
	e := w.begin("X", name, l)
	start, end := int64(span.StartTimestamp()), int64(span.EndTimestamp())
	e.RawStr(`,"ts":`)
	e.Buf = records.AppendDecimal(e.Buf, start-w.origin, 1e3)
	e.RawStr(`,"dur":`)
	e.Buf = records.AppendDecimal(e.Buf, end-start, 1e3)
	if details != nil && details.Attributes().Len() > 0 {
		separator := `,"args":{`
		for key, value := range details.Attributes().All() {
			e.RawStr(separator)
			e.FieldStart(key)
			writeValue(e, value)
			separator = ","
		}
		e.ObjEnd()
	}
	e.ObjEnd()
}

func writeValue(e *jx.Writer, value pcommon.Value) {
	switch value.Type() {
	case pcommon.ValueTypeInt:
		e.Int64(value.Int())
	case pcommon.ValueTypeDouble:
		e.Float64(value.Double())
	case pcommon.ValueTypeBool:
		e.Bool(value.Bool())
	default:
		writeText(e, value.AsString())
	}
}

func writeText(e *jx.Writer, text string) {
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, "\uFFFD")
	}
	e.Str(text)
}

package engine

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

// Part is what a span under a server's request span shows of the scheduler's work on that request.
type Part uint8

// The parts.
const (
	NoPart Part = iota
	// Serving is the child of the request's span under which one scheduler has the others.
	Serving
	// Waiting lasts while the request is in the queue.
	Waiting
	// Prefilling ends with the result of the last step of a prefill, and Chunk with that of an earlier one.
	Prefilling
	Chunk
	// Decoding holds a Token for each step that decodes, which ends with that step's result.
	Decoding
	Token
)

const sglangServing = "Scheduler ["

// sglangParts are those of 0.5.18. The spans of 0.5.4 have other names, and show neither the queue nor a batch.
var sglangParts = map[string]Part{
	"prefill_waiting": Waiting, "prefill_forward": Prefilling, "chunked_prefill": Chunk,
	"decode_forward": Decoding, "decode_loop": Token,
}

// PartOf returns what a span shows.
func PartOf(span ptrace.Span) Part {
	if strings.HasPrefix(span.Name(), sglangServing) {
		return Serving
	}
	return sglangParts[span.Name()]
}

// MayBePart reports whether the text of a span can be one that has a Part.
func MayBePart(text []byte) bool {
	return slices.ContainsFunc([]string{sglangServing, "prefill", "decode_"}, func(word string) bool {
		return bytes.Contains(text, []byte(word))
	})
}

// Pass is a scheduling pass that took a request.
type Pass struct {
	// Batch is shared by the members of the step.
	Batch    string
	At, Size int64
	Prefills bool
}

// PassesOf returns the passes that happened during a span. Under overlap they are of the step after the span's own.
func PassesOf(span ptrace.Span) (passes []Pass) {
	for _, e := range span.Events().All() {
		attrs := e.Attributes()
		batch, mode := semconv.Text(attrs, "bid"), semconv.Text(attrs, "forward_mode")
		if e.Name() == "schedule" && batch != "" && (mode == "prefill" || mode == "decode") {
			at := int64(e.Timestamp())
			passes = append(passes, Pass{Batch: batch, At: at, Size: wholeNumber(attrs, "batch_size"), Prefills: mode == "prefill"})
		}
	}
	return passes
}

// TokenIndex returns how many Token spans of its request come before one, or -1.
func TokenIndex(span ptrace.Span) int64 { return wholeNumber(span.Attributes(), "decode_ct") }

// SchedulerOf returns the process of a Serving span, and whether it is the first of the ranks that run the same steps.
func SchedulerOf(span ptrace.Span) (host string, pid int64, firstRank bool) {
	attrs := span.Attributes()
	firstRank = wholeNumber(attrs, "tp_rank") <= 0 && wholeNumber(attrs, "pp_rank") <= 0
	return semconv.Text(attrs, "host_id"), wholeNumber(attrs, "pid"), firstRank
}

// wholeNumber also reads one that is stored as text. It returns -1 if there is none.
func wholeNumber(attrs pcommon.Map, key string) int64 {
	if value, ok := attrs.Get(key); ok {
		if number, err := strconv.ParseInt(value.AsString(), 10, 64); err == nil && number >= 0 {
			return number
		}
	}
	return -1
}

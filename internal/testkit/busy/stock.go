package busy

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/servingtrace/servingtrace/internal/testkit/kineto"
)

// atEnd is part of a format whose one file is written when the load is over.
type atEnd struct{}

func (atEnd) arrived(*rank, *request) {}
func (atEnd) scheduled(*rank)         {}
func (atEnd) flush(*rank) error       { return nil }

// serverSpans writes vLLM's llm_request spans as OTLP/JSON, one a line.
type serverSpans struct {
	atEnd
	dir   string
	lines []byte
}

const serverSpanLine = `{"resourceSpans":[{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"vllm-server"}}]},` +
	`"scopeSpans":[{"scope":{"name":"vllm.llm_engine"},"spans":[{"traceId":%q,"spanId":%q,"name":"llm_request","kind":2,` +
	`"startTimeUnixNano":"%d","endTimeUnixNano":"%d","attributes":[` +
	`{"key":"gen_ai.latency.time_to_first_token","value":{"doubleValue":%g}},` +
	`{"key":"gen_ai.latency.e2e","value":{"doubleValue":%g}},` +
	`{"key":"gen_ai.latency.time_in_queue","value":{"doubleValue":%g}},` +
	`{"key":"gen_ai.latency.time_in_model_prefill","value":{"doubleValue":%g}},` +
	`{"key":"gen_ai.latency.time_in_model_decode","value":{"doubleValue":%g}},` +
	`{"key":"gen_ai.usage.prompt_tokens","value":{"intValue":"%d"}},` +
	`{"key":"gen_ai.usage.completion_tokens","value":{"intValue":"%d"}},` +
	`{"key":"gen_ai.request.id","value":{"stringValue":%q}}]}]}]}]}` + "\n"

func (*serverSpans) executed(*rank) {}

func (s *serverSpans) finished(r *rank, m *request) {
	end, random := r.now.UnixNano(), m.id[len("cmpl-"):]
	seconds := func(from, to int64) float64 { return float64(to-from) / 1e9 }
	s.lines = fmt.Appendf(s.lines, serverSpanLine, random[:32], random[16:32], m.arrival, end,
		seconds(m.arrival, m.firstToken), seconds(m.arrival, end), seconds(m.arrival, m.admission),
		seconds(m.admission, m.firstToken), seconds(m.firstToken, end), m.prompt, m.output, m.id)
}

func (s *serverSpans) close() error {
	return os.WriteFile(filepath.Join(s.dir, "spans.jsonl"), s.lines, 0o600)
}

// torchTrace writes a torch profiler's trace of one rank.
type torchTrace struct {
	atEnd
	dir   string
	trace *kineto.Trace
}

func (*torchTrace) finished(*rank, *request) {}

func (t *torchTrace) executed(r *rank) {
	const layers = 32
	prefill, decoding := 0, len(r.running)-len(r.joined)
	for _, m := range r.joined {
		prefill += m.prompt
	}
	marker := fmt.Sprintf("execute_context_%d(%d)_generation_%d(%[3]d)", len(r.joined), prefill, decoding)
	start, length := float64(r.handedOver-kineto.Base)/1e3, float64(r.now.UnixNano()-r.handedOver)/1e3
	t.trace.Sample(start+600, t.trace.Pass(marker, start, layers, (length-600)/layers-100))
}

func (t *torchTrace) close() error {
	return os.WriteFile(filepath.Join(t.dir, "busy_77.pt.trace.json"), t.trace.JSON(), 0o600)
}

package vocabulary

import (
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof/row"
)

var detectionCases = []struct {
	engine, name, args string
	span               bool
}{
	{"", "httpReq", `{"rid": "a", "type": 0}`, false},
	{"", "forward", `{"type": 2}`, true},
	{"vllm", "tokenize", `{"rid": "a", "type": 0}`, false},
	{"vllm", "Enqueue", `{"rid": "a", "QueueSize=": 1, "scope#QueueName": "WAITING", "type": 0}`, false},
	{"vllm", "modelExec", `{"rid": [{"rid": "a", "iter": 0, "num_scheduled_tokens": 8}], "batch_type": "Prefill"}`, true},
	{"", "tokenize", `{"rid": "a", "type": 2}`, true},
	{"", "Enqueue", `{"rid": "a", "scope#QueueName": "WAITING", "type": 0}`, false},
	{"", "httpReq", `{"type":2,"rid":"endpoint_common_7"}`, true},
	{"", "BatchSchedule", `{"type":2,"rid":[{"rid":0,"iter":0}]}`, true},
	{"mindie", "BatchSchedule", `{"type":2,"rid":[{"rid":"a","iter":0,"num_scheduled_tokens=":5}],"batchType":0}`, true},
	{"mindie", "Enqueue", `{"rid":"a","QueueSize=":1,"status":"waiting","type":3}`, false},
	{"mindie", "RequestDispatch", `{"rid":"9051731846620417731","PrefillAddress":"p:1","DecodeAddress":"d:1","type":3}`, false},
	{"sglang", "httpReq", `{"rid": "a", "bootstrap_room": null, "type": 0}`, false},
	{"sglang", "batchFrameworkProcessing", `{"type": 2, "batch_type": "prefill", "rid": ["a"]}`, true},
	{"MindIE 2.0 or 2.1", "batchFrameworkProcessing", `{"type":2,"rid":[{"rid":0,"iter":0}]}`, true},
	{"MindIE 2.0 or 2.1", "Enqueue", `{"rid":0,"QueueSize=":1,"scope#queue":"waiting"}`, false},
}

func parse(name, args string, span bool) (*row.Row, error) {
	r := &row.Row{Start: 1, End: 1}
	if span {
		r.End = 2
	}
	return r, r.ParseSlice([]byte(name), []byte(args))
}

func TestDetect(t *testing.T) {
	for _, test := range detectionCases {
		r, err := parse(test.name, test.args, test.span)
		require.NoError(t, err)
		assert.Equal(t, test.engine, Detect(r), test)
	}
	assert.True(t, Supports("sglang"))
}

func FuzzTranslate(f *testing.F) {
	for _, test := range detectionCases {
		f.Add(test.name, test.args)
	}
	f.Add("detokenize", "{\"rid\": [\"\xff\"]}")
	f.Fuzz(func(t *testing.T, name, args string) {
		r, err := parse(name, args, true)
		if err != nil {
			return
		}
		for _, v := range vocabularies {
			if v.translate == nil {
				continue
			}
			events, _ := New(v.engine, Options{SpanAttributes: []string{"rid"}}).Translate(r)
			for _, e := range events {
				assert.True(t, e.Members.Valid() && utf8.ValidString(e.Name))
				for m := range e.Members.All() {
					assert.True(t, utf8.Valid(m.ID))
				}
			}
		}
	})
}

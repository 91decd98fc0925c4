package integration_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/offline"
)

const disaggregatedID = "6613812840851947673"

func TestOneCollectorOrTwoGiveTheSameSpans(t *testing.T) {
	var apart testkit.Spans
	for _, host := range []string{"mindie-p0", "mindie-d0"} {
		var own []string
		for _, path := range testkit.Databases(t, testkit.Prof(t, "mindie-pd")) {
			if strings.Contains(path, "ms_service_"+host) {
				own = append(own, path)
			}
		}
		apart = append(apart, derive(t, own...)...)
	}
	testkit.RequireSame(t, derive(t, testkit.Prof(t, "mindie-pd")), apart)
}

func TestTheHalvesOfADisaggregatedRequest(t *testing.T) {
	halves := derive(t, testkit.Prof(t, "mindie-pd")).Requests(disaggregatedID)
	require.Len(t, halves, 2)
	prefill, decode := halves[0], halves[1]
	assert.Equal(t, "prefill", prefill.Attrs[semconv.Role])
	assert.Equal(t, []string{"ingress", "queue", "prefill", "egress"}, prefill.Phases().Names())
	assert.Equal(t, "decode", decode.Attrs[semconv.Role])
	assert.Equal(t, []string{"ingress", "queue", "kv_transfer", "queue", "decode", "egress"}, decode.Phases().Names())
	assert.NotContains(t, decode.Attrs, semconv.TimeToFirstToken)

	for _, p := range testkit.Load(t, "mindie-pd") {
		for _, pull := range p.Rows {
			if transfer := decode.Child("kv_transfer"); pull.Name == "PullKVCache" && strings.Contains(pull.Text, disaggregatedID) {
				assert.True(t, transfer.Start < pull.Start && pull.End < transfer.End)
			}
		}
	}
}

func TestTheCoordinatorGivesADispatchSpan(t *testing.T) {
	processes := testkit.Load(t, "mindie-pd")
	halves := deriveRows(t, processes...).Requests(disaggregatedID)
	start, end := halves[0].Start-1e6, halves[1].End+1e6
	rid := `{"rid":"` + disaggregatedID + `",`
	coordinator := testkit.Process{Host: "coordinator", PID: 5, Parent: 1, Rows: []testkit.Row{
		{Name: "RequestDispatch", Start: start, End: start, Text: rid + `"PrefillAddress":"10.0.0.1:1025","DecodeAddress":"10.0.0.2:1025","type":3}`},
		{Name: "GenerateToken", Start: start + 6e7, End: start + 6e7, Text: rid + `"Phase":"prefill","type":3}`},
		{Name: "GenerateToken", Start: end - 1, End: end - 1, Text: rid + `"Phase":"decode","IsStream":1,"IsLast":"true","type":3}`},
		{Name: "ReqFinish", Start: end, End: end, Text: rid + `"Phase":"decode","type":3}`},
	}}
	spans := deriveRows(t, append(processes, coordinator)...)

	dispatch := only(t, spans.Named("dispatch"))
	assert.Len(t, spans.Requests(disaggregatedID), 2)
	assert.Equal(t, halves[0].Trace, dispatch.Trace)
	assert.Equal(t, []int64{start, end}, []int64{dispatch.Start, dispatch.End})
	assert.Equal(t, map[string]any{
		semconv.RequestID: disaggregatedID, semconv.Outcome: "completed",
		semconv.PrefillAddress: "10.0.0.1:1025", semconv.DecodeAddress: "10.0.0.2:1025",
	}, dispatch.Attrs)
}

func TestDisaggregatedVLLMInstancesShareATrace(t *testing.T) {
	for id, needsRoles := range map[string]bool{"cmpl-0123456789abcdef-0": false, "cmpl-mine-0": true} {
		prefill, decode := testkit.NewVLLM(), testkit.NewVLLM()
		prefill.Serve(0, id, id+"-aaaaaaaa", 1)
		decode.Serve(30, id, id+"-bbbbbbbb", 5)
		decode.Front.Host, decode.Engine.Host = "other", "other"
		job := offline.NewJob(testkit.Write(t, prefill.Front, prefill.Engine, decode.Front, decode.Engine))

		halves := run(t, job).Named("request")
		assert.Equal(t, !needsRoles, halves[0].Trace == halves[1].Trace)

		job.Receiver.Roles = map[string]string{"pod": "prefill", "*": "decode"}
		halves = run(t, job).Named("request")
		assert.Equal(t, halves[0].Trace, halves[1].Trace)
		assert.Equal(t, []any{"prefill", "decode"}, []any{halves[0].Attrs[semconv.Role], halves[1].Attrs[semconv.Role]})
	}
}

//go:build e2e

package e2e

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"os/exec"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/internal/rig"
)

type jaegerSpan struct {
	TraceID, SpanID, OperationName string
	StartTime, Duration            int64
	References                     []struct{ SpanID string }
	Warnings                       []string
}

// search asks Jaeger's query API for all traces that match, of any age.
func search(address string, query url.Values) ([]jaegerSpan, error) {
	query.Set("start", "1")
	query.Set("end", "9000000000000000")
	query.Set("limit", cmp.Or(query.Get("limit"), "10000"))
	response, err := http.Get("http://" + address + "/api/traces?" + query.Encode())
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var body struct {
		Data []struct{ Spans []jaegerSpan }
	}
	err = json.NewDecoder(response.Body).Decode(&body)
	var spans []jaegerSpan
	for _, trace := range body.Data {
		spans = append(spans, trace.Spans...)
	}
	return spans, err
}

// requireInJaeger looks in each of the query addresses, of which the first has the requests.
func requireInJaeger(t *testing.T, addresses []string, service string, want testkit.Spans) {
	t.Helper()
	var got []jaegerSpan
	require.Eventually(t, func() bool {
		got = nil
		for _, address := range addresses {
			found, _ := search(address, url.Values{"service": {service}})
			got = append(got, found...)
		}
		return len(got) >= len(want)
	}, rig.Patience, rig.Tick)
	require.Len(t, got, len(want))

	byID := map[string]jaegerSpan{}
	for _, span := range got {
		byID[span.SpanID] = span
		assert.Empty(t, span.Warnings)
	}
	for _, span := range want {
		found := byID[span.ID]
		require.Equal(t, span.Name, found.OperationName)
		assert.InDelta(t, 0, span.Start/1000-found.StartTime, 1)
		assert.InDelta(t, (span.End-span.Start)/1000, found.Duration, 1)
		assert.Len(t, found.References, len(span.Links)+min(len(span.Parent), 1))
	}

	request := want.Named("request")[0]
	tags, err := json.Marshal(map[string]any{"serving.request.id": request.Attrs["serving.request.id"]})
	require.NoError(t, err)
	found, err := search(addresses[0], url.Values{"service": {service}, "tags": {string(tags)}})
	require.NoError(t, err)
	assert.Len(t, found, 1+len(request.Descendants()), "a request is found by its id")
}

// sendBothWays sends one recording with the collector and another with the command line.
func sendBothWays(t *testing.T, query []string, endpoint, protocol string) {
	t.Helper()
	cli, service := rig.InCheckout(t, "bin/servingtrace"), "collector "+protocol
	recordings := map[string][]string{
		"jaeger": {"serve-preempt", "serve-mp"}, "grpc": {"serve-preempt", "serve-mp"}, "http/protobuf": {"serve-async", "serve-chunked"},
	}[protocol]

	prof := testkit.Prof(t, recordings[0])
	command := collectorCommand(t, rig.InCheckout(t, "bin/otelcol-servingtrace"), "deploy/collector.yaml",
		"PROF_DIR="+prof, "OTEL_EXPORTER_OTLP_ENDPOINT="+endpoint, "OTEL_EXPORTER_OTLP_PROTOCOL="+protocol)
	command.Args = append(command.Args, "--set", "receivers::serving_trace::service_name="+service)
	collector := rig.Start(t, command)
	want := rig.Export(t, cli, prof)
	testkit.CheckRecording(t, recordings[0], want)
	requireInJaeger(t, query, service, want)
	collector.Terminate(t)

	service = "command " + protocol
	requireInJaeger(t, query, service, rig.Export(t, cli, testkit.Prof(t, recordings[1]),
		"--endpoint", endpoint, "--protocol", protocol, "--service-name", service, "--shift-to-now"))
}

func TestJaeger1(t *testing.T) {
	query, grpc := testkit.FreeAddress(t), testkit.FreeAddress(t)
	rig.Start(t, exec.Command(rig.InCheckout(t, "scripts/jaeger"), query, grpc))
	sendBothWays(t, []string{query}, "http://"+grpc, "jaeger")
}

// startJaeger2 runs the config of deploy/compose.yaml, and returns its host.
func startJaeger2(t *testing.T, environment ...string) string {
	host := rig.Loopback()
	command := exec.Command(rig.InCheckout(t, "build/tools/jaeger2/jaeger"), "--config", rig.InCheckout(t, "deploy/jaeger.yaml"))
	command.Env = append([]string{"JAEGER_LISTEN_HOST=" + host, "OTEL_TRACES_SAMPLER=always_off"}, environment...)
	rig.Start(t, command)
	return host
}

func TestJaeger2(t *testing.T) {
	host := startJaeger2(t)
	query := []string{host + ":16686", host + ":16687"}
	sendBothWays(t, query, "http://"+host+":4317", "grpc")
	sendBothWays(t, query, "http://"+host+":4318", "http/protobuf")
}

func TestJaeger2KeepsRequestsWhileStepsOverflow(t *testing.T) {
	const room = 60
	host := startJaeger2(t, "MAX_TRACES="+strconv.Itoa(room))
	sent := rig.Export(t, rig.InCheckout(t, "bin/servingtrace"), testkit.Prof(t, "serve-stall"), "--endpoint", "http://"+host+":4317")
	require.Greater(t, len(sent.Named("step")), 2*room)
	found := func(port, name string) (roots []jaegerSpan) {
		// Jaeger refuses a limit above its room.
		spans, err := search(host+port, url.Values{"service": {"vllm"}, "limit": {strconv.Itoa(room)}})
		require.NoError(t, err)
		return slices.DeleteFunc(spans, func(span jaegerSpan) bool { return span.OperationName != name })
	}
	assert.Len(t, found(":16686", "request"), len(sent.Named("request")))
	assert.Empty(t, found(":16686", "step"))
	steps := found(":16687", "step")
	require.Len(t, steps, room)

	response, err := http.Get("http://" + host + ":16686/api/traces/" + steps[0].TraceID)
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, http.StatusOK, response.StatusCode, "a link from a request to a step")
}

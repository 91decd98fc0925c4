package servingtraceexporter

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/config/configopaque"
	"go.opentelemetry.io/collector/confmap"
)

type settings = map[string]any

func resolve(t *testing.T, from settings) (*Config, error) {
	t.Helper()
	config := createDefaultConfig().(*Config)
	require.NoError(t, confmap.NewFromStringMap(from).Unmarshal(config))
	if err := confmap.Validate(config); err != nil {
		return nil, err
	}
	return config.resolve()
}

func TestEndpoints(t *testing.T) {
	for endpoint, want := range map[string]struct {
		protocol, url string
		plain         bool
	}{
		"http://jaeger:4317":              {ProtocolGRPC, "http://jaeger:4317", true},
		"http://jaeger:4317/":             {ProtocolGRPC, "http://jaeger:4317", true},
		"jaeger:4317":                     {ProtocolGRPC, "https://jaeger:4317", false},
		"https://example.com":             {ProtocolGRPC, "https://example.com:443", false},
		"http://[::1]:14250":              {ProtocolJaeger, "http://[::1]:14250", true},
		"http://jaeger:4318":              {ProtocolHTTP, "http://jaeger:4318/v1/traces", true},
		"https://example.com/v1/traces/":  {ProtocolHTTP, "https://example.com/v1/traces", false},
		"https://example.com/otlp":        {ProtocolHTTP, "https://example.com/otlp/v1/traces", false},
		"https://example.com/a/v1/traces": {ProtocolHTTP, "https://example.com/a/v1/traces", false},
	} {
		config, err := resolve(t, settings{"endpoint": endpoint})
		require.NoError(t, err)
		assert.Equal(t, want.protocol, config.Protocol, endpoint)
		got := config.Endpoint
		if config.Protocol == ProtocolHTTP {
			got = config.tracesURL
		}
		assert.Equal(t, want.url, got, endpoint)
		assert.Equal(t, want.plain, config.TLS.Insecure, endpoint)
	}
}

func TestWrongSettingsAreNamed(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "")
	for want, from := range map[string]settings{
		"endpoint: set it":     {},
		"endpoint: give a URL": {"endpoint": "ftp://x"},
		"protocol:":            {"endpoint": "http://x", "protocol": "thrift"},
		"max_rate:":            {"endpoint": "http://x", "max_rate": -1},
		"steps:":               {"endpoint": "http://x", "steps": "some"},
		"sending_queue:":       {"endpoint": "http://x", "sending_queue": settings{"queue_size": 10}},
	} {
		_, err := resolve(t, from)
		assert.ErrorContains(t, err, want)
	}
}

func TestTheEnvironmentFillsWhatIsNotSet(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://general:1")
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "http://traces:2/in")
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf")
	t.Setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "1500")
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Basic%20a+b=, Tenant=theirs")

	config, err := resolve(t, settings{"headers": settings{"tenant": "mine"}})
	require.NoError(t, err)
	assert.Equal(t, "http://traces:2/in", config.tracesURL)
	assert.Equal(t, 1500*time.Millisecond, config.Timeout)
	assert.ElementsMatch(t, configopaque.MapList{{Name: "tenant", Value: "mine"}, {Name: "Authorization", Value: "Basic a+b="}}, config.Headers)

	other, err := resolve(t, settings{"endpoint": "http://other:4317"})
	require.NoError(t, err)
	assert.Empty(t, other.Headers, "credentials go only to the endpoint that they are for")
	assert.Equal(t, ProtocolGRPC, other.Protocol)
}

func TestAnotherSpellingOfTheEnvironmentsEndpointKeepsItsHeaders(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "https://example.com/otlp")
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "key=secret")
	for endpoint, same := range map[string]bool{
		"https://example.com/otlp/": true, "https://EXAMPLE.com:443/otlp": true, "example.com/otlp/v1/traces": true,
		"http://example.com/otlp": false, "https://example.com:444/otlp": false, "https://example.com/other": false,
	} {
		config, err := resolve(t, settings{"endpoint": endpoint})
		require.NoError(t, err)
		assert.Equal(t, same, len(config.Headers) == 1, endpoint)
		assert.Equal(t, !same, config.headersWithheld, endpoint)
	}
}

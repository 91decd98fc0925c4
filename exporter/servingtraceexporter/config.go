package servingtraceexporter

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"go.opentelemetry.io/collector/config/configauth"
	"go.opentelemetry.io/collector/config/configcompression"
	"go.opentelemetry.io/collector/config/configopaque"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/config/configretry"
	"go.opentelemetry.io/collector/config/configtls"
	"go.opentelemetry.io/collector/exporter/exporterhelper"

	"github.com/servingtrace/servingtrace/internal/stepfilter"
)

// The values of Config.Protocol.
const (
	ProtocolGRPC     = "grpc"
	ProtocolHTTP     = "http/protobuf"
	ProtocolHTTPJSON = "http/json"
	ProtocolJaeger   = "jaeger"
)

// DefaultMaxRate keeps a backlog within Tempo's default of 10,000 live traces, which each stay for 5 s or more.
const DefaultMaxRate = 1000

// leastMaxRate keeps the wait for one trace within reason.
const leastMaxRate = 0.01

const tracesPath = "/v1/traces"

// defaultPorts has the schemes that an endpoint may have.
var defaultPorts = map[string]string{"http": "80", "https": "443"}

// Config configures the exporter. docs/configuration.md describes each setting.
// What it leaves empty is taken from the OTEL_EXPORTER_OTLP_* variables.
type Config struct {
	// Endpoint is a URL. With http:// it is plain text, and otherwise TLS.
	Endpoint string `mapstructure:"endpoint"`
	// Protocol is chosen by the endpoint's port and path if it is empty.
	Protocol    string                                     `mapstructure:"protocol"`
	Headers     configopaque.MapList                       `mapstructure:"headers"`
	TLS         configtls.ClientConfig                     `mapstructure:"tls"`
	Auth        configoptional.Optional[configauth.Config] `mapstructure:"auth"`
	Compression configcompression.Type                     `mapstructure:"compression"`
	// Timeout bounds one request.
	Timeout time.Duration `mapstructure:"timeout"`
	// MaxRate limits how fast a backlog goes out, in traces a second. Zero is no limit.
	MaxRate float64 `mapstructure:"max_rate"`
	// Steps says which step traces are sent: all, notable or none.
	Steps stepfilter.Steps                                         `mapstructure:"steps"`
	Retry configretry.BackOffConfig                                `mapstructure:"retry_on_failure"`
	Queue configoptional.Optional[exporterhelper.QueueBatchConfig] `mapstructure:"sending_queue"`

	// tracesURL is the whole URL for OTLP over HTTP.
	tracesURL string
	// orHTTP is set if gRPC is only a guess.
	orHTTP bool
	// headersWithheld is set if the environment has headers for another back end.
	headersWithheld bool
}

// Validate implements confmap.Validator.
func (c *Config) Validate() error {
	_, err := c.resolve()
	return err
}

// resolve returns the configuration with the environment and the defaults filled in.
func (c *Config) resolve() (*Config, error) {
	resolved := *c
	if err := resolved.readEnvironment(); err != nil {
		return nil, err
	}
	endpoint, err := parseEndpoint(resolved.Endpoint, resolved.TLS.Insecure)
	if err != nil {
		return nil, err
	}
	if resolved.Protocol == "" {
		resolved.Protocol = protocolOf(endpoint)
		resolved.orHTTP = resolved.Protocol == ProtocolGRPC && endpoint.Port() != "4317"
	}
	if resolved.Timeout == 0 {
		resolved.Timeout = 10 * time.Second
	}
	resolved.TLS.Insecure = endpoint.Scheme == "http"
	if resolved.tracesURL == "" && !strings.HasSuffix(endpoint.Path, tracesPath) {
		endpoint.Path = basePath(endpoint)
		endpoint = endpoint.JoinPath(tracesPath)
	}
	resolved.tracesURL = endpoint.String()
	switch resolved.Protocol {
	case ProtocolHTTP, ProtocolHTTPJSON:
	case ProtocolGRPC, ProtocolJaeger:
		resolved.Endpoint = origin(endpoint)
	default:
		return nil, fmt.Errorf("protocol: %q is not one of %s, %s, %s and %s",
			resolved.Protocol, ProtocolGRPC, ProtocolHTTP, ProtocolHTTPJSON, ProtocolJaeger)
	}
	if resolved.Timeout < 0 {
		return nil, errors.New("timeout: must not be negative")
	}
	if valid := resolved.MaxRate == 0 || resolved.MaxRate >= leastMaxRate; !valid {
		return nil, fmt.Errorf("max_rate: must be at least %v traces a second, or 0 for no limit", leastMaxRate)
	}
	if queue := resolved.Queue.Get(); queue != nil && !queue.StorageID.HasValue() && !queue.WaitForResult {
		return nil, errors.New("sending_queue: set storage or wait_for_result; " +
			"otherwise the receiver's cursors move past spans that a restart loses")
	}
	return &resolved, nil
}

func parseEndpoint(text string, insecure bool) (*url.URL, error) {
	switch {
	case text == "":
		return nil, errors.New("endpoint: set it, or OTEL_EXPORTER_OTLP_ENDPOINT")
	case !strings.Contains(text, "://") && insecure:
		text = "http://" + text
	case !strings.Contains(text, "://"):
		text = "https://" + text
	}
	endpoint, err := url.Parse(text)
	if err != nil || endpoint.Hostname() == "" || defaultPorts[endpoint.Scheme] == "" {
		// The text is not repeated: it may hold a password.
		return nil, errors.New("endpoint: give a URL such as http://localhost:4317 or https://example.com")
	}
	return endpoint, nil
}

// origin returns an endpoint's scheme, host and port, in one spelling.
func origin(endpoint *url.URL) string {
	port := cmp.Or(endpoint.Port(), defaultPorts[endpoint.Scheme])
	return endpoint.Scheme + "://" + net.JoinHostPort(strings.ToLower(endpoint.Hostname()), port)
}

// basePath returns the path that tracesPath is appended to.
func basePath(endpoint *url.URL) string {
	return strings.TrimSuffix(strings.TrimRight(endpoint.Path, "/"), tracesPath)
}

func protocolOf(endpoint *url.URL) string {
	switch {
	case endpoint.Port() == "4318", strings.Trim(endpoint.Path, "/") != "":
		return ProtocolHTTP
	case endpoint.Port() == "14250":
		return ProtocolJaeger
	}
	return ProtocolGRPC
}

package servingtraceexporter

import (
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
	ProtocolGRPC   = "grpc"
	ProtocolHTTP   = "http/protobuf"
	ProtocolJaeger = "jaeger"
)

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
	// Steps says which step traces are sent: all, notable or none.
	Steps stepfilter.Steps                                         `mapstructure:"steps"`
	Retry configretry.BackOffConfig                                `mapstructure:"retry_on_failure"`
	Queue configoptional.Optional[exporterhelper.QueueBatchConfig] `mapstructure:"sending_queue"`

	// tracesURL is set if the environment gave the whole URL for OTLP over HTTP.
	tracesURL string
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
	endpoint, err := resolved.parseEndpoint()
	if err != nil {
		return nil, err
	}
	if resolved.Protocol == "" {
		resolved.Protocol = protocolOf(endpoint)
	}
	if resolved.Timeout == 0 {
		resolved.Timeout = 10 * time.Second
	}
	resolved.TLS.Insecure = endpoint.Scheme == "http"
	switch resolved.Protocol {
	case ProtocolHTTP:
		if resolved.tracesURL == "" && !strings.HasSuffix(endpoint.Path, tracesPath) {
			endpoint = endpoint.JoinPath(tracesPath)
		}
		resolved.tracesURL = endpoint.String()
	case ProtocolGRPC, ProtocolJaeger:
		if endpoint.Port() == "" {
			endpoint.Host = net.JoinHostPort(endpoint.Hostname(), defaultPorts[endpoint.Scheme])
		}
		resolved.Endpoint = endpoint.Scheme + "://" + endpoint.Host
	default:
		return nil, fmt.Errorf("protocol: %q is not one of %s, %s and %s",
			resolved.Protocol, ProtocolGRPC, ProtocolHTTP, ProtocolJaeger)
	}
	if resolved.Timeout < 0 {
		return nil, errors.New("timeout: must not be negative")
	}
	if queue := resolved.Queue.Get(); queue != nil && queue.StorageID == nil && !queue.WaitForResult {
		return nil, errors.New("sending_queue: set storage or wait_for_result; " +
			"otherwise the receiver's cursors move past spans that a restart loses")
	}
	return &resolved, nil
}

func (c *Config) parseEndpoint() (*url.URL, error) {
	text := c.Endpoint
	switch {
	case text == "":
		return nil, errors.New("endpoint: set it, or OTEL_EXPORTER_OTLP_ENDPOINT")
	case !strings.Contains(text, "://") && c.TLS.Insecure:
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

func protocolOf(endpoint *url.URL) string {
	switch {
	case endpoint.Port() == "4318", strings.Trim(endpoint.Path, "/") != "":
		return ProtocolHTTP
	case endpoint.Port() == "14250":
		return ProtocolJaeger
	}
	return ProtocolGRPC
}

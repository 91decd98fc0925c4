package servingtraceexporter

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/collector/config/configopaque"
)

// EndpointFromEnvironment returns the endpoint that the standard variables name, or "".
func EndpointFromEnvironment() string {
	return variable("ENDPOINT")
}

// variable returns a standard variable's value. Its form for traces comes before the general one.
func variable(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

// readEnvironment fills the empty settings from the OTEL_EXPORTER_OTLP_* variables.
func (c *Config) readEnvironment() error {
	endpoint := EndpointFromEnvironment()
	insecure := c.TLS.Insecure || strings.EqualFold(variable("INSECURE"), "true")
	if c.Endpoint != "" && endpoint != "" && !sameBackEnd(c.Endpoint, endpoint, insecure) {
		c.headersWithheld = variable("HEADERS") != ""
		return nil // The variables are for another back end, whose credentials must not go to this one.
	}
	if c.Endpoint == "" {
		c.Endpoint, c.tracesURL = endpoint, os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
	}
	c.Protocol = cmp.Or(c.Protocol, variable("PROTOCOL"))
	c.TLS.Insecure = insecure
	if c.TLS.CAPem == "" {
		c.TLS.CAFile = cmp.Or(c.TLS.CAFile, variable("CERTIFICATE"))
	}
	if c.TLS.CertPem == "" && c.TLS.CertFile == "" {
		c.TLS.CertFile = variable("CLIENT_CERTIFICATE")
		c.TLS.KeyFile = cmp.Or(c.TLS.KeyFile, variable("CLIENT_KEY"))
	}
	if text := variable("COMPRESSION"); text != "" && c.Compression == "" {
		if err := c.Compression.UnmarshalText([]byte(text)); err != nil {
			return fmt.Errorf("OTEL_EXPORTER_OTLP_COMPRESSION: %w", err)
		}
	}
	if text := variable("TIMEOUT"); text != "" && c.Timeout == 0 {
		milliseconds, err := strconv.Atoi(text)
		if err != nil {
			return fmt.Errorf("OTEL_EXPORTER_OTLP_TIMEOUT: %q is not a number of milliseconds", text)
		}
		c.Timeout = time.Duration(milliseconds) * time.Millisecond
	}
	return c.addHeaders(variable("HEADERS"))
}

// sameBackEnd reports whether two endpoints differ at most in their spelling.
func sameBackEnd(first, second string, insecure bool) bool {
	a, errA := parseEndpoint(first, insecure)
	b, errB := parseEndpoint(second, insecure)
	return errA == nil && errB == nil && origin(a) == origin(b) && basePath(a) == basePath(b)
}

// addHeaders adds the headers of a list that the configuration does not set.
func (c *Config) addHeaders(list string) error {
	c.Headers = slices.Clone(c.Headers)
	for pair := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		name, encoded, found := strings.Cut(pair, "=")
		value, err := url.PathUnescape(strings.TrimSpace(encoded))
		name = strings.TrimSpace(name)
		if !found || name == "" || err != nil {
			return errors.New("OTEL_EXPORTER_OTLP_HEADERS: expected name=value pairs, separated by commas and percent-encoded")
		}
		sameName := func(set configopaque.Pair) bool { return strings.EqualFold(set.Name, name) }
		if !slices.ContainsFunc(c.Headers, sameName) {
			c.Headers.Set(name, configopaque.String(value))
		}
	}
	return nil
}

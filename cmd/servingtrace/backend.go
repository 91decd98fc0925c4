package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configopaque"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/pipeline"
	"github.com/servingtrace/servingtrace/exporter/servingtraceexporter"
)

// credentials matches an endpoint up to the end of its user and password. It need not have a scheme.
var credentials = regexp.MustCompile(`^(\w+://)?.*@`)

type backendOptions struct {
	endpoint, protocol string
	fromEnvironment    bool
	headers            []string
	caFile             string
	timeout            time.Duration
}

func (o *backendOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.endpoint, "endpoint", "",
		"send to this `URL`; http:// is plain text (default: $OTEL_EXPORTER_OTLP_ENDPOINT, unless --output is given)")
	flags.StringVar(&o.protocol, "protocol", "", "grpc, http/protobuf or jaeger (default: told from the port)")
	flags.StringArrayVar(&o.headers, "header", nil, "send this header, as `NAME=VALUE`")
	flags.StringVar(&o.caFile, "ca-file", "", "trust the certificates in this `file`")
	flags.DurationVar(&o.timeout, "timeout", 30*time.Second,
		"give up when one batch of spans is not delivered within this time")
}

// backend sends spans through the serving_trace exporter.
type backend struct {
	exporter exporter.Traces
	name     string
	timeout  time.Duration
	spans    int
	// rejected is whether the back end refused some spans and took the rest.
	rejected bool
}

func (o *backendOptions) connect(ctx context.Context, logger *zap.Logger) (*backend, error) {
	if o.endpoint == "" { // The exporter would take the environment's.
		return nil, errors.New("--protocol needs --endpoint")
	}
	if o.timeout <= 0 {
		return nil, errors.New("--timeout must be positive")
	}
	factory := servingtraceexporter.NewFactory()
	config := factory.CreateDefaultConfig().(*servingtraceexporter.Config)
	if !o.fromEnvironment {
		config.Endpoint = o.endpoint
	}
	config.Protocol, config.TLS.CAFile = o.protocol, o.caFile
	config.Retry.MaxInterval = time.Second
	for _, header := range o.headers {
		name, value, ok := strings.Cut(header, "=")
		if !ok {
			return nil, errors.New("--header: expected NAME=VALUE")
		}
		config.Headers.Set(name, configopaque.String(value))
	}
	if err := confmap.Validate(config); err != nil {
		return nil, err
	}

	b := &backend{name: credentials.ReplaceAllString(o.endpoint, "$1"), timeout: o.timeout}
	settings := exporter.Settings{
		ID: component.NewID(factory.Type()), TelemetrySettings: pipeline.Telemetry(logger),
		BuildInfo: component.BuildInfo{Description: "servingtrace", Version: version()},
	}
	var err error
	if b.exporter, err = servingtraceexporter.NewWatched(ctx, settings, config, func() { b.rejected = true }); err != nil {
		return nil, err
	}
	return b, b.exporter.Start(ctx, pipeline.Host{})
}

func (b *backend) write(ctx context.Context, traces ptrace.Traces) error {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	if err := b.exporter.ConsumeTraces(ctx, traces); err != nil {
		return fmt.Errorf("%s took %s, and then not the next %d within %s: %w",
			b.name, plural(b.spans, "span"), traces.SpanCount(), b.timeout, err)
	}
	b.spans += traces.SpanCount()
	return nil
}

func (b *backend) close(ctx context.Context, _ bool) (string, error) {
	err := b.exporter.Shutdown(ctx)
	if b.rejected {
		err = errors.Join(err, fmt.Errorf("%s did not accept all of the %d spans: see the warnings above", b.name, b.spans))
	}
	return fmt.Sprintf("sent %s to %s", plural(b.spans, "span"), b.name), err
}

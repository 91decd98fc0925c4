package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configopaque"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/pipeline"
	"github.com/servingtrace/servingtrace/exporter/servingtraceexporter"
	"github.com/servingtrace/servingtrace/internal/version"
)

type backendOptions struct {
	endpoint, protocol string
	fromEnvironment    bool
	headers            []string
	caFile             string
	timeout            time.Duration
	maxRate            float64
}

func (o *backendOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.endpoint, "endpoint", "",
		"send to this `URL`; http:// is plain text (default: $OTEL_EXPORTER_OTLP_ENDPOINT, unless --output is given)")
	flags.StringVar(&o.protocol, "protocol", "",
		"grpc, http/protobuf, http/json or jaeger (default: told from the URL)")
	flags.StringArrayVar(&o.headers, "header", nil, "send this header, as `NAME=VALUE`")
	flags.StringVar(&o.caFile, "ca-file", "", "trust the certificates in this `file`")
	flags.DurationVar(&o.timeout, "timeout", 30*time.Second,
		"give up when the back end takes no span for this long, not counting waits that it asks for")
	flags.Float64Var(&o.maxRate, "max-rate", servingtraceexporter.DefaultMaxRate,
		"send at most so many `traces` a second, since Tempo and Jaeger 1 discard bursts (0: no limit)")
}

var errOldSpans = errors.New("refuses spans that are so old: export with --shift-to-now")

// backend sends spans through the serving_trace exporter.
type backend struct {
	exporter exporter.Traces
	name     string
	watch    *deliveryWatch
	spans    int
}

func (o *backendOptions) connect(ctx context.Context, console *console) (*backend, error) {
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
	config.MaxRate = o.maxRate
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

	b := &backend{
		name:  servingtraceexporter.Redact(o.endpoint),
		watch: &deliveryWatch{console: console, timeout: o.timeout},
	}
	settings := exporter.Settings{
		ID: component.NewID(factory.Type()), TelemetrySettings: pipeline.Telemetry(console.logger()),
		BuildInfo: component.BuildInfo{Description: "servingtrace", Version: version.Number},
	}
	var err error
	if b.exporter, err = servingtraceexporter.NewWatched(ctx, settings, config, b.watch); err != nil {
		return nil, err
	}
	return b, b.exporter.Start(ctx, pipeline.Host{})
}

func (b *backend) write(ctx context.Context, traces ptrace.Traces) error {
	watched, stop := b.watch.begin(ctx)
	defer stop()
	rejectedBefore := b.watch.rejected
	err := b.exporter.ConsumeTraces(watched, traces)
	// A back end can also refuse old spans in a partial success, which names no cause.
	allRejected := traces.SpanCount() > 0 && b.watch.rejected-rejectedBefore >= traces.SpanCount()
	switch {
	case errors.Is(err, servingtraceexporter.ErrTooOld):
		return fmt.Errorf("%s %w", b.name, errOldSpans)
	case err != nil:
		return fmt.Errorf("%s took %s, and then not the next %d %s: %w",
			b.name, plural(b.spans, "span"), traces.SpanCount(), b.watch.whyStopped(watched), err)
	case allRejected && b.watch.old && b.spans == 0:
		return fmt.Errorf("%s rejected every span, probably for its age: export with --shift-to-now", b.name)
	}
	b.spans += traces.SpanCount()
	return nil
}

func (b *backend) close(ctx context.Context, how ending) (string, error) {
	err := b.exporter.Shutdown(ctx)
	if b.watch.rejected > 0 && how != failed {
		err = errors.Join(err, fmt.Errorf("%s did not accept all of the %d spans, but rejected %d: see the warnings above",
			b.name, b.spans, b.watch.rejected))
	}
	return fmt.Sprintf("sent %s to %s", plural(b.spans, "span"), b.name), err
}

// Package jaeger sends spans over Jaeger's api_v2 gRPC protocol, for Jaeger 1
// releases that do not take OTLP.
package jaeger

import (
	"context"

	"github.com/jaegertracing/jaeger-idl/proto-gen/api_v2"
	translator "github.com/open-telemetry/opentelemetry-collector-contrib/pkg/translator/jaeger"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configgrpc"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// Client is a connection to a Jaeger collector.
type Client struct {
	config    configgrpc.ClientConfig
	telemetry component.TelemetrySettings
	conn      *grpc.ClientConn
}

// NewClient returns a client that connects when it is started.
func NewClient(config configgrpc.ClientConfig, telemetry component.TelemetrySettings) *Client {
	return &Client{config: config, telemetry: telemetry}
}

// Start implements component.Component.
func (c *Client) Start(ctx context.Context, host component.Host) (err error) {
	c.conn, err = c.config.ToClientConn(ctx, host.GetExtensions(), c.telemetry)
	return err
}

// Shutdown implements component.Component.
func (c *Client) Shutdown(context.Context) error {
	if c.conn == nil {
		return nil
	}
	return c.conn.Close()
}

// ConsumeTraces posts each resource's spans.
func (c *Client) ConsumeTraces(ctx context.Context, traces ptrace.Traces) error {
	headers := metadata.MD{}
	for name, value := range c.config.Headers.Iter {
		headers.Set(name, string(value))
	}
	ctx = metadata.NewOutgoingContext(ctx, headers)
	for _, batch := range translator.ProtoFromTraces(traces) {
		request := &api_v2.PostSpansRequest{Batch: *batch}
		if _, err := api_v2.NewCollectorServiceClient(c.conn).PostSpans(ctx, request, grpc.ForceCodec(codec{})); err != nil {
			return err
		}
	}
	return nil
}

// codec uses the messages' own methods. They are gogo's, with custom types that
// gRPC's default codec cannot handle.
type codec struct{}

type message interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

func (codec) Name() string                       { return "proto" }
func (codec) Marshal(v any) ([]byte, error)      { return v.(message).Marshal() }
func (codec) Unmarshal(data []byte, v any) error { return v.(message).Unmarshal(data) }

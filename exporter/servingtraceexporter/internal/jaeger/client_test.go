package jaeger

import (
	"context"
	"net"
	"testing"

	"github.com/jaegertracing/jaeger-idl/proto-gen/api_v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/config/configgrpc"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

type collector func(context.Context, *api_v2.PostSpansRequest)

func (c collector) PostSpans(ctx context.Context, request *api_v2.PostSpansRequest) (*api_v2.PostSpansResponse, error) {
	c(ctx, request)
	return &api_v2.PostSpansResponse{}, nil
}

func TestSpansAndHeadersArrive(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	got := make(chan []string, 1)
	server := grpc.NewServer(grpc.ForceServerCodec(codec{}))
	api_v2.RegisterCollectorServiceServer(server, collector(func(ctx context.Context, request *api_v2.PostSpansRequest) {
		got <- append(metadata.ValueFromIncomingContext(ctx, "tenant"), request.Batch.Process.ServiceName, request.Batch.Spans[0].OperationName)
	}))
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	config := configgrpc.NewDefaultClientConfig()
	config.Endpoint, config.TLS.Insecure = listener.Addr().String(), true
	config.Headers.Set("Tenant", "blue")
	client := NewClient(config, componenttest.NewNopTelemetrySettings())
	require.NoError(t, client.Start(t.Context(), componenttest.NewNopHost()))
	traces := ptrace.NewTraces()
	rs := traces.ResourceSpans().AppendEmpty()
	rs.Resource().Attributes().PutStr("service.name", "vllm")
	rs.ScopeSpans().AppendEmpty().Spans().AppendEmpty().SetName("request")
	require.NoError(t, client.ConsumeTraces(t.Context(), traces))
	require.NoError(t, client.Shutdown(t.Context()))
	assert.Equal(t, []string{"blue", "vllm", "request"}, <-got)
}

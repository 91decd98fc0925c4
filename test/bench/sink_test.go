//go:build e2e && linux

package bench

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
)

// sinks holds the URLs of back ends that acknowledge each request unread, so that they take little of the cores.
type sinks struct{ grpc, http string }

func startSinks(b *testing.B) sinks {
	b.Helper()
	overHTTP := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/x-protobuf")
	}))
	b.Cleanup(overHTTP.Close)

	// OTLP and Jaeger both take an empty message for a success.
	acknowledge := func(_ any, call grpc.ServerStream) error {
		if err := call.RecvMsg(nil); err != nil {
			return err
		}
		return call.SendMsg(nil)
	}
	overGRPC := grpc.NewServer(grpc.ForceServerCodecV2(emptyCodec{}), grpc.UnknownServiceHandler(acknowledge))
	listener, err := new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0")
	require.NoError(b, err)
	go func() { _ = overGRPC.Serve(listener) }()
	b.Cleanup(overGRPC.Stop)
	return sinks{grpc: "http://" + listener.Addr().String(), http: overHTTP.URL}
}

type emptyCodec struct{}

func (emptyCodec) Name() string                         { return "proto" }
func (emptyCodec) Marshal(any) (mem.BufferSlice, error) { return nil, nil }
func (emptyCodec) Unmarshal(mem.BufferSlice, any) error { return nil }

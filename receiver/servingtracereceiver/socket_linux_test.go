package servingtracereceiver

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

// listen starts a receiver with only a socket, under a name of its own.
func listen(t *testing.T, next consumer.Traces, allowed ...uint32) (f *fixture, name string) {
	t.Helper()
	f, name = newFixture(t), "servingtrace-test-"+rand.Text()
	f.config.Socket = configoptional.Some(SocketConfig{Name: name, AllowedUIDs: allowed})
	require.NoError(t, f.config.Validate())
	var err error
	f.running, err = createTraces(t.Context(), f.settings, f.config, next)
	require.NoError(t, err)
	require.NoError(t, f.running.Start(t.Context(), f.host))
	return f, name
}

func frame(t *testing.T, spanName string) []byte {
	traces := ptrace.NewTraces()
	traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty().SetName(spanName)
	data, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	assert.NoError(t, err)
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...)
}

// connect waits for room in the backlog, as MindIE's blocking socket does.
func connect(t *testing.T, name string) net.Conn {
	for {
		conn, err := new(net.Dialer).DialContext(t.Context(), "unix", "@"+name)
		if !errors.Is(err, syscall.EAGAIN) {
			assert.NoError(t, err)
			return conn
		}
		time.Sleep(time.Millisecond)
	}
}

// write sends data and waits for the listener to hang up.
func write(t *testing.T, name string, data []byte) {
	finish(connect(t, name), data)
}

func finish(conn net.Conn, data []byte) {
	defer conn.Close()
	_, _ = conn.Write(data) // The listener may refuse it.
	_ = conn.(*net.UnixConn).CloseWrite()
	_, _ = io.Copy(io.Discard, conn)
}

func (f *fixture) socketDrops() map[string]int64 {
	drops := map[string]int64{}
	if got, err := f.telemetry.GetMetric("otelcol_serving_trace_socket_drops"); err == nil {
		for _, point := range got.Data.(metricdata.Sum[int64]).DataPoints {
			cause, _ := point.Attributes.Value("cause")
			drops[cause.AsString()] = point.Value
		}
	}
	return drops
}

func TestFiveThousandConcurrentSendersLoseNothing(t *testing.T) {
	var sink testkit.Sink
	var up atomic.Bool
	next, err := consumer.NewTraces(func(ctx context.Context, traces ptrace.Traces) error {
		if !up.Load() {
			return errors.New("down")
		}
		return sink.ConsumeTraces(ctx, traces)
	})
	require.NoError(t, err)
	f, name := listen(t, next)

	var senders sync.WaitGroup
	begin := make(chan struct{})
	for i := range 5000 {
		senders.Go(func() {
			<-begin
			write(t, name, frame(t, fmt.Sprint(i)))
		})
	}
	close(begin)
	senders.Wait() // None had to wait for the back end.
	up.Store(true)
	f.stop()

	names := map[string]bool{}
	for _, span := range sink.Spans() {
		names[span.Name] = true
	}
	assert.Len(t, names, 5000)
	assert.Empty(t, f.socketDrops())
}

func TestBadFramesCostOnlyTheirConnection(t *testing.T) {
	var sink testkit.Sink
	f, name := listen(t, &sink)
	stalled := connect(t, name)
	defer stalled.Close()
	_, err := stalled.Write(frame(t, "stalled")[:7])
	require.NoError(t, err)

	write(t, name, nil)
	write(t, name, frame(t, "half")[:2])
	write(t, name, frame(t, "half")[:9])
	write(t, name, []byte("\x00\x00\x00\x03\xff\xff\xff"))
	write(t, name, []byte("GET / HTTP/1.1\r\n"))
	write(t, name, append(frame(t, "first"), frame(t, "second")...))
	f.stop()
	assert.Equal(t, []string{"first", "second"}, sink.Spans().Names())
	assert.Equal(t, map[string]int64{"malformed": 4, "oversize": 1}, f.socketDrops())
}

func TestOnlyAllowedUsersAreHeard(t *testing.T) {
	testkit.Need(t, os.Geteuid() == 0, "root, to connect as another user")
	var sink testkit.Sink
	f, name := listen(t, &sink, 1001)
	for _, uid := range []uintptr{1001, 1002} {
		connected := make(chan net.Conn)
		go func() {
			// The raw call changes only this thread, which ends with the goroutine.
			runtime.LockOSThread()
			_, _, errno := syscall.RawSyscall(syscall.SYS_SETRESUID, ^uintptr(0), uid, ^uintptr(0))
			assert.Zero(t, errno)
			connected <- connect(t, name)
		}()
		finish(<-connected, frame(t, fmt.Sprint(uid)))
	}
	f.stop()
	assert.Equal(t, []string{"1001"}, sink.Spans().Names())
	assert.Equal(t, map[string]int64{"refused": 1}, f.socketDrops())
}

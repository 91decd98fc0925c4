// Package socket takes the spans that MindIE writes to an abstract Unix socket:
// frames of a 4-byte big-endian length and an OTLP export request.
//
// The sender runs on the engine's request path and gets no reply. So frames are
// read at once whatever the pipeline does, and dropped when too many wait.
package socket

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

const (
	// maxFrame is far above MindIE's one span of a few hundred bytes.
	maxFrame = 64 << 10
	// maxConnections are served at a time. More wait in the kernel's backlog.
	maxConnections = 256
	// frameTimeout frees the place of a peer that stalls. A busy host can hold one up for seconds.
	frameTimeout = 30 * time.Second
	// closeGrace lets the frames on their way arrive at shutdown.
	closeGrace = 2 * time.Second
)

// The causes given to Settings.Dropped.
const (
	Refused   = "refused"
	Oversize  = "oversize"
	Malformed = "malformed"
	Overflow  = "overflow"
)

// Settings configures a Listener.
type Settings struct {
	Name string
	// AllowedUIDs may connect, besides this process's own.
	AllowedUIDs []uint32
	// Send is given the same spans again after an error.
	Send    func(context.Context, ptrace.Traces) error
	Dropped func(cause string, err error)
}

// Listener serves the socket until it is closed.
type Listener struct {
	settings Settings
	listener net.Listener
	queue    *queue
	readers  sync.WaitGroup
	// hangUp ends the open connections.
	hangUp context.CancelFunc
}

// Listen starts a listener.
func Listen(ctx context.Context, settings Settings) (*Listener, error) {
	if !supported {
		return nil, errors.New("abstract sockets exist only on Linux")
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", "@"+settings.Name)
	if err != nil {
		return nil, fmt.Errorf("%w; is msServiceProfiler's own forwarder running?", err)
	}
	l := &Listener{settings: settings, listener: listener, queue: startQueue(settings)}
	ctx, l.hangUp = context.WithCancel(context.WithoutCancel(ctx))
	l.readers.Go(func() { l.accept(ctx) })
	return l, nil
}

// Close delivers the frames that were read, until ctx ends.
func (l *Listener) Close(ctx context.Context) {
	_ = l.listener.Close()
	timer := time.AfterFunc(closeGrace, l.hangUp)
	defer timer.Stop()
	defer context.AfterFunc(ctx, l.hangUp)()
	l.readers.Wait()
	l.queue.close(ctx)
}

func (l *Listener) accept(ctx context.Context) {
	places := make(chan struct{}, maxConnections)
	for {
		places <- struct{}{}
		conn, err := l.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			<-places
			time.Sleep(10 * time.Millisecond) // Out of descriptors, most likely.
			continue
		}
		l.readers.Go(func() {
			defer func() { <-places }()
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			l.serve(conn.(*net.UnixConn))
		})
	}
}

func (l *Listener) serve(conn *net.UnixConn) {
	uid, err := peerUID(conn)
	if err == nil && int(uid) != os.Geteuid() && !slices.Contains(l.settings.AllowedUIDs, uid) {
		err = fmt.Errorf("uid %d is not in allowed_uids", uid)
	}
	if err != nil {
		l.settings.Dropped(Refused, err)
		return
	}
	for {
		_ = conn.SetReadDeadline(time.Now().Add(frameTimeout)) // It fails only once closed, as the read then does.
		traces, size, err := readFrame(conn)
		switch {
		case errors.Is(err, io.EOF):
		case errors.Is(err, errOversize):
			l.settings.Dropped(Oversize, err)
		case err != nil:
			l.settings.Dropped(Malformed, err)
		default:
			l.queue.add(traces, size)
			continue
		}
		return
	}
}

var errOversize = errors.New("a frame is larger than 64 KiB")

// readFrame returns io.EOF if the stream ends, or falls idle, between frames.
func readFrame(stream io.Reader) (traces ptrace.Traces, size int, err error) {
	var header [4]byte
	if n, err := io.ReadFull(stream, header[:]); n == 0 {
		return traces, 0, io.EOF
	} else if err != nil {
		return traces, 0, err
	}
	length := binary.BigEndian.Uint32(header[:])
	if length > maxFrame {
		return traces, 0, errOversize
	}
	frame := make([]byte, length)
	if n, _ := io.ReadFull(stream, frame); n < len(frame) {
		return traces, 0, fmt.Errorf("a frame ends after %d of %d bytes", n, length)
	}
	if traces, err = new(ptrace.ProtoUnmarshaler).UnmarshalTraces(frame); err != nil {
		return traces, 0, fmt.Errorf("a frame is no OTLP request: %s", err.Error())
	}
	return traces, len(frame), nil
}

package socket

import (
	"bytes"
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

func TestAStuckPipelineHoldsOnlySoMuch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		sent, dropped := 0, 0
		q := startQueue(Settings{
			Send:    func(_ context.Context, traces ptrace.Traces) error { <-release; sent += traces.SpanCount(); return nil },
			Dropped: func(string, error) { dropped++ },
		})
		for range 20 {
			traces := ptrace.NewTraces()
			traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
			q.add(traces, maxWaiting/8)
			synctest.Wait()
		}
		close(release)
		q.close(t.Context())
		assert.Equal(t, []int{9, 11}, []int{sent, dropped})
	})
}

func FuzzReadFrame(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x09\x0a\x07\x12\x05\x12\x03\x2a\x01x"))
	f.Add([]byte("\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		stream := bytes.NewReader(data)
		if _, size, err := readFrame(stream); err == nil {
			assert.Equal(t, len(data)-4-size, stream.Len())
		}
	})
}

package servingtraceexporter

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// stuckTransport keeps the answer that it got when it dialled, as a channel in backoff does.
type stuckTransport struct {
	component.StartFunc
	component.ShutdownFunc
	answer error
}

func (s *stuckTransport) ConsumeTraces(context.Context, ptrace.Traces) error { return s.answer }

func TestAnUnavailableBackEndIsDialledAgainSoon(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answer, dials, open := status.Error(codes.Unavailable, "down"), 0, 0
		r := &redialer{create: func() (transport, error) {
			dials++
			open++
			return &stuckTransport{answer: answer, ShutdownFunc: func(context.Context) error { open--; return nil }}, nil
		}}
		require.NoError(t, r.Start(t.Context(), nil))
		for range 100 {
			require.Error(t, r.ConsumeTraces(t.Context(), ptrace.NewTraces()))
			time.Sleep(redialAfter / 10)
		}
		answer = nil
		for range 3 {
			require.NoError(t, r.ConsumeTraces(t.Context(), ptrace.NewTraces()))
			time.Sleep(redialAfter)
		}
		assert.Equal(t, []int{11, 1}, []int{dials, open})
	})
}

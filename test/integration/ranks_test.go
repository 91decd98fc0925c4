package integration_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver/receivertest"

	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver"
)

func TestSameSpansOfRanksWhenTheProcessorRestarts(t *testing.T) {
	for name, rows := range map[string]int{"mindie-experts": 20, "mindie-experts-dynamic": 30, "mindie-operators": 400} {
		want := derive(t, testkit.Prof(t, name))
		require.NotEmpty(t, want)
		c := newCollector(testkit.Prof(t, name)).withStorage()
		c.receiver.BatchRows = rows
		restarting, err := consumer.NewTraces(func(ctx context.Context, batch ptrace.Traces) error {
			c.kill()
			return c.startProcessor(t).ConsumeTraces(ctx, batch)
		})
		require.NoError(t, err)
		settings := receivertest.NewNopSettings(servingtracereceiver.NewFactory().Type())
		_, err = servingtracereceiver.ReadOnce(t.Context(), settings, c.receiver, servingtracereceiver.Once{}, restarting)
		require.NoError(t, err)
		testkit.RequireSame(t, want, c.sink.Spans())
	}
}

// The operators are constructed: a product and a call in each of the recorded forward passes.
func TestOperatorsAddToASchedulersSteps(t *testing.T) {
	processes := testkit.Load(t, "mindie-basic")
	dir := testkit.Write(t, processes...)
	steps := len(derive(t, dir).Named(semconv.Step))
	for device, p := range processes {
		statements := []string{
			`CREATE TABLE Kernel (name TEXT, start, "end", deviceId)`,
			`CREATE TABLE Communication (name TEXT, start, "end", deviceId)`,
		}
		for _, r := range p.Rows {
			if r.Name == "forward" {
				statements = append(statements,
					fmt.Sprintf("INSERT INTO Kernel VALUES ('MatMulV2', %d, %d, %d)", r.Start, r.Start+2e6, device),
					fmt.Sprintf("INSERT INTO Communication VALUES ('hcom', %d, %d, %d)", r.Start+1e6, r.Start+4e6, device))
			}
		}
		testkit.Execute(t, testkit.OperatorsFile(dir, p.Host, p.PID), strings.Join(statements, ";"))
	}
	spans := derive(t, dir)
	require.Len(t, spans.Named(semconv.Step), steps)
	for _, step := range spans.Named(semconv.Step) {
		assert.InDelta(t, 0.002, step.Number(semconv.OperatorTimePrefix+"matmul"), 1e-9)
		assert.InDelta(t, 0.003, step.Number(semconv.OperatorTimePrefix+semconv.CommunicationKind), 1e-9)
		assert.InDelta(t, 0.004, step.Number(semconv.StepDeviceBusyTime), 1e-9)
		assert.Len(t, step.Descendants().Named(semconv.RankWork), 2)
	}
}

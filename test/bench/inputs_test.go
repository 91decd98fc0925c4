//go:build e2e && linux

package bench

import (
	"flag"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit/busy"
)

var (
	seed      = flag.Uint64("seed", 1, "of the generated loads")
	recording = flag.String("recording", "", "the folder of a real recording, to be timed as well")
)

// input is a load in one format.
type input struct {
	name string
	// load has the usual size. It lacks a seed.
	load busy.Load
	// lacks lists the jobs that cannot use this format.
	lacks []string
	// isNew is whether the release cannot read the format.
	isNew bool
}

func load(format busy.Format, batch int, meanTokens float64, duration time.Duration) busy.Load {
	return busy.Load{Format: format, Ranks: 1, Batch: batch, MeanTokens: meanTokens, Duration: duration, Cut: true}
}

// A prediction is refused unless the load follows the engine's own scheduler, as only the recorder's does.
var predictions = []string{"predict", "tune"}

var inputs = []input{
	{name: "recorder1", load: load(busy.RecorderV1, 256, 500, 6*time.Minute)},
	{name: "recorder2", load: load(busy.RecorderV2, 256, 500, 6*time.Minute)},
	{name: "vllm", load: load(busy.VLLMProfiler, 16, 100, 4*time.Minute), lacks: predictions},
	{name: "mindie", load: load(busy.MindIEProfiler, 256, 100, 10*time.Second), lacks: predictions},
	{name: "sglang", load: load(busy.SGLangProfiler, 64, 100, time.Minute), lacks: predictions, isNew: true},
	{name: "spans", load: load(busy.ServerSpans, 256, 500, 400*time.Second), lacks: []string{"top", "predict", "tune"}},
	{name: "torch", load: load(busy.TorchTrace, 256, 500, 20*time.Second), lacks: []string{"top", "predict", "tune", "explain"}},
}

// files is a recording on disk.
type files struct {
	dir string
	// ids lists its requests in order of arrival.
	ids []string
}

func write(b *testing.B, l busy.Load) files {
	b.Helper()
	written := files{dir: b.TempDir()}
	l.Arrived = func(id string) { written.ids = append(written.ids, id) }
	_, err := l.Write(written.dir)
	require.NoError(b, err)
	return written
}

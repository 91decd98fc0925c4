//go:build linux

package torch

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/gzip"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit/kineto"
)

func usage(b *testing.B) (cpu time.Duration, peakMB float64) {
	var u syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &u))
	return time.Duration(u.Utime.Nano() + u.Stime.Nano()), float64(u.Maxrss) / 1000
}

// compare reports the CPU that reading a gzipped trace takes, against only unpacking it and scanning its tokens.
func compare(b *testing.B, path string) {
	timed := func(run func(io.Reader)) time.Duration {
		file, err := os.Open(path)
		require.NoError(b, err)
		defer file.Close()
		before, _ := usage(b)
		run(file)
		after, _ := usage(b)
		return after - before
	}
	var ours, floor time.Duration
	var size int64
	for b.Loop() {
		ours += timed(func(file io.Reader) {
			_, err := read(b.Context(), file, unlimited)
			require.NoError(b, err)
		})
		floor += timed(func(file io.Reader) {
			text, err := gzip.NewReader(file)
			require.NoError(b, err)
			decoder := jsontext.NewDecoder(text, jsontext.AllowDuplicateNames(true))
			for err == nil {
				_, err = decoder.ReadToken()
			}
			require.ErrorIs(b, err, io.EOF)
			size += decoder.InputOffset()
		})
	}
	_, peak := usage(b)
	b.ReportMetric(float64(size)/1e6/ours.Seconds(), "JSON-MB/cpu-s")
	b.ReportMetric(ours.Seconds()/floor.Seconds(), "x-unpack+scan")
	b.ReportMetric(peak, "peak-RSS-MB")
}

// BenchmarkTraces reads the recorded trace, and those that TRACES lists.
func BenchmarkTraces(b *testing.B) {
	paths, err := filepath.Glob("../../../../testdata/recordings/torch/torch/*.gz")
	require.NoError(b, err)
	for _, path := range append(paths, strings.Fields(os.Getenv("TRACES"))...) {
		b.Run(filepath.Base(filepath.Dir(path)), func(b *testing.B) { compare(b, path) })
	}
}

// BenchmarkGigabyte reads the costliest kind of trace: without Python frames, so
// that nearly every event is a kernel or a launch, and has to be kept.
func BenchmarkGigabyte(b *testing.B) {
	path := filepath.Join(b.TempDir(), "big.pt.trace.json.gz")
	file, err := os.Create(path)
	require.NoError(b, err)
	packed := gzip.NewWriter(file)
	out := bufio.NewWriter(packed)
	tr := kineto.New()
	head, tail, _ := bytes.Cut(tr.JSON(), []byte("\n\n"))
	_, _ = out.Write(head) // Flush reports the errors.
	for size, start := 0, 0.0; size < 1e9; start += 12_000 {
		tr.Host, tr.Device = nil, nil
		tr.Step(decodeMarker, start)
		for i := range 400 {
			at := start + float64(i)
			tr.Launch(at, fmt.Sprintf("void at::native::kernel_%d<4, at::native::Functor<float>, std::array<char*, 2ul> >(int, float*)", i%40), at+2000, 1)
		}
		n, _ := out.WriteString(strings.Join(append(tr.Host, tr.Device...), ",\n") + ",\n")
		size += n
	}
	_, _ = out.WriteString("{}" + string(tail))
	require.NoError(b, errors.Join(out.Flush(), packed.Close(), file.Close()))
	debug.FreeOSMemory()
	compare(b, path)
}

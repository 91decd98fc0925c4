//go:build unix

package main

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

// requireInterruptible exports to an output, and interrupts that once waitUntilStuck has returned.
func requireInterruptible(t *testing.T, output string, stdout io.Writer, waitUntilStuck func()) {
	t.Helper()
	ctx, interrupt := context.WithCancelCause(t.Context())
	args, status := []string{"export", testkit.Prof(t, "serve-basic"), "-o", output}, make(chan int, 1)
	var stderr bytes.Buffer
	go func() { status <- run(ctx, args, stdout, &stderr) }()
	waitUntilStuck()
	interrupt(assert.AnError)
	select {
	case got := <-status:
		assert.Equal(t, 1, got)
		assert.Contains(t, stderr.String(), assert.AnError.Error())
	case <-time.After(10 * time.Second):
		t.Fatal("the export goes on waiting")
	}
}

func TestAnInterruptEndsAnExportThatNobodyReads(t *testing.T) {
	readOneByte := func(t *testing.T, pipe *os.File) {
		t.Cleanup(func() { _ = pipe.Close() })
		_, err := pipe.Read(make([]byte, 1))
		require.NoError(t, err)
	}
	namedPipe := func(t *testing.T) string {
		path := filepath.Join(t.TempDir(), "spans")
		require.NoError(t, syscall.Mkfifo(path, 0o600))
		return path
	}
	t.Run("standard output", func(t *testing.T) {
		reader, writer, err := os.Pipe()
		require.NoError(t, err)
		t.Cleanup(func() { _ = writer.Close() })
		requireInterruptible(t, "-", writer, func() { readOneByte(t, reader) })
	})
	t.Run("a named pipe", func(t *testing.T) {
		path := namedPipe(t)
		requireInterruptible(t, path, io.Discard, func() {
			reader, err := os.Open(path)
			require.NoError(t, err)
			readOneByte(t, reader)
		})
	})
	t.Run("a named pipe that is never opened", func(t *testing.T) {
		path := namedPipe(t)
		requireInterruptible(t, path, io.Discard, func() {})
		// This waits for the opening that was left behind, which would otherwise race with the folder's removal.
		reader, err := os.Open(path)
		require.NoError(t, err)
		require.NoError(t, reader.Close())
	})
}

func TestAnInterruptedReadingGivesTheCause(t *testing.T) {
	ctx, interrupt := context.WithCancelCause(t.Context())
	paths := []string{testkit.Prof(t, "serve-basic")}
	_, err := new(input).read(ctx, paths, newConsole(io.Discard), func(ctx context.Context, _ ptrace.Traces) error {
		interrupt(assert.AnError)
		return ctx.Err()
	})
	assert.ErrorIs(t, err, assert.AnError)
}

//go:build unix

package supervise

import (
	"bufio"
	"context"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

func TestAProgramStartsAgainHoweverItEnds(t *testing.T) {
	for want, args := range map[string][]string{
		"exit status 7":     {"sh", "-c", "exit 7"},
		"signal: killed":    {"sh", "-c", "kill -KILL $$"},
		"starting sh again": {"sh", "-c", "exit 0"},
		"not found":         {"no-such-command"},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		seen := 0
		command := Command{Args: args, Warn: func(warning string) {
			if strings.Contains(warning, want) {
				seen++
			}
			if seen == 3 {
				cancel()
			}
		}}
		command.KeepRunning(ctx, time.Millisecond)
		cancel()
		assert.Equal(t, 3, seen, want)
	}
}

func TestAProgramIsAskedToEndAndWaitedFor(t *testing.T) {
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer reader.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		script := `trap 'sleep 0.1; echo delivered; exit 1' TERM; echo started; while :; do sleep 0.1; done`
		command := Command{Args: []string{"sh", "-c", script}, Stdout: writer, Warn: func(warning string) { t.Error(warning) }}
		command.KeepRunning(ctx, time.Hour)
		_, _ = writer.WriteString("returned\n")
		writer.Close()
	}()
	output := bufio.NewReader(reader)
	_, err = output.ReadString('\n')
	cancel()
	require.NoError(t, err)
	rest, err := io.ReadAll(output)
	require.NoError(t, err)
	assert.Equal(t, "delivered\nreturned\n", string(rest))
}

// With this variable, the test binary is a Go program that takes 256 MiB bit by bit.
const hungry = "SUPERVISE_TEST_HUNGRY"

func init() {
	if os.Getenv(hungry) != "" {
		var held [][]byte
		for range 64 {
			held = append(held, make([]byte, 4<<20))
			time.Sleep(5 * time.Millisecond)
		}
		runtime.KeepAlive(held)
		os.Exit(0)
	}
}

func TestAProgramPastItsMemoryEndsAlone(t *testing.T) {
	testkit.Need(t, runtime.GOOS == "linux", "Linux, which can limit another process")
	t.Setenv(hungry, "1")
	for limit, fails := range map[uint64]bool{128 << 20: true, 64 << 30: false} {
		failed := false
		command := Command{Args: []string{os.Args[0]}, MaxMemory: limit, Warn: func(string) { failed = true }}
		command.RunOnce(t.Context())
		assert.Equal(t, fails, failed, limit)
	}
}

//go:build unix

package launch

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fixture runs shell scripts as servers. A script is ready once it has written to its log.
type fixture struct {
	Launcher
	log string
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	f := &fixture{log: filepath.Join(t.TempDir(), "log")}
	f.Launcher = Launcher{Address: listener.Addr().String(), StartTimeout: time.Minute, StopTimeout: time.Minute}
	f.Ready = func(context.Context) error {
		if f.output(t) == "" {
			return errors.New("still loading")
		}
		return nil
	}
	return f
}

func (f *fixture) output(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile(f.log)
	require.NoError(t, err)
	return string(text)
}

func (f *fixture) run(ctx context.Context, script string, use func(context.Context) error) error {
	return f.Run(ctx, []string{"sh", "-c", script}, f.log, use)
}

func mustNotBeUsed(context.Context) error { return errors.New("it was used") }

func TestAServerIsUsedOnceReadyAndThenAskedToEnd(t *testing.T) {
	f := newFixture(t)
	const script = `trap 'echo ended >&2; exit' TERM; sleep 0.1; echo ready; while :; do sleep 0.1; done`
	require.NoError(t, f.run(t.Context(), script, func(context.Context) error {
		assert.Equal(t, "ready\n", f.output(t))
		return nil
	}))
	assert.Contains(t, f.output(t), "ended\n")
}

func TestAnInterruptionEndsAStubbornGroupAndNothingElse(t *testing.T) {
	t.Parallel()
	bystander := exec.CommandContext(t.Context(), "cat")
	input, err := bystander.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, bystander.Start())

	// The pipe has an end only when every process that inherited it is gone.
	pipe := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	f := newFixture(t)
	f.StopTimeout = 100 * time.Millisecond
	reader, err := os.OpenFile(pipe, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	require.NoError(t, err)
	defer reader.Close()

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	err = f.run(ctx, `trap '' TERM; exec 3>'`+pipe+`'; sleep 600 & echo ready; wait`, func(ctx context.Context) error {
		interrupt()
		return ctx.Err()
	})
	require.ErrorIs(t, err, context.Canceled)
	_ = reader.SetReadDeadline(time.Now().Add(time.Minute)) // Not every system has deadlines for pipes.
	_, err = io.ReadAll(reader)
	require.NoError(t, err)

	require.NoError(t, input.Close())
	assert.NoError(t, bystander.Wait())
}

func TestAFailedStartSaysWhyAndKeepsTheLog(t *testing.T) {
	f := newFixture(t)
	f.Ready = func(context.Context) error { return errors.New("still loading") }
	err := f.run(t.Context(), `echo out of memory >&2; exit 3`, mustNotBeUsed)
	require.EqualError(t, err, "the server did not start: the command ended (exit status 3)")
	assert.Equal(t, "out of memory\n", f.output(t))

	f.StartTimeout = 500 * time.Millisecond
	require.ErrorContains(t, f.run(t.Context(), `exec sleep 600`, mustNotBeUsed), "not ready after 500ms: still loading")

	f.StartTimeout = time.Hour
	f.Ready = func(context.Context) error { return Final{errors.New("wrong key")} }
	require.ErrorContains(t, f.run(t.Context(), `exec sleep 600`, mustNotBeUsed), "did not start: wrong key")
}

func TestAServerThatDiesEndsItsUse(t *testing.T) {
	f := newFixture(t)
	err := f.run(t.Context(), `echo ready; while [ -e '`+f.log+`' ]; do sleep 0.1; done; exit 4`,
		func(ctx context.Context) error {
			require.NoError(t, os.Remove(f.log))
			<-ctx.Done()
			return ctx.Err()
		})
	require.EqualError(t, err, "the command ended (exit status 4)")
}

func TestNothingStartsWhereSomethingAnswers(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	f := newFixture(t)
	f.Address = listener.Addr().String()
	require.ErrorIs(t, f.run(t.Context(), `echo ready`, mustNotBeUsed), ErrAddressInUse)
	assert.NoFileExists(t, f.log)
}

//go:build unix

package child

import (
	"os/exec"
	"os/signal"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheStatusIsWhatAShellWouldGive(t *testing.T) {
	signal.Ignore(syscall.SIGPIPE) // As the command line does. The command must not inherit that.
	for script, want := range map[string]int{
		"exit 0": 0, "exit 7": 7, "kill -KILL $$": 137, "kill -PIPE $$": 141,
		// These reach the script only if they are passed on.
		"kill -TERM $PPID; exec sleep 60": 128 + int(syscall.SIGTERM),
		"kill -USR1 $PPID; exec sleep 60": 128 + int(syscall.SIGUSR1),
	} {
		status, err := Run(exec.CommandContext(t.Context(), "sh", "-c", script))
		require.NoError(t, err)
		assert.Equal(t, want, status, script)
	}
	for name, want := range map[string]int{"no-such-command": 127, t.TempDir(): 126} {
		status, err := Run(exec.CommandContext(t.Context(), name))
		require.Error(t, err)
		assert.Equal(t, want, status, name)
	}
}

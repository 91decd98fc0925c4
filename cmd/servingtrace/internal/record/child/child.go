// Package child runs a user's command as if a shell had started it: with its signals and its exit status.
package child

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// The statuses that a shell gives.
const (
	cannotRunStatus = 126
	notFoundStatus  = 127
	signalBase      = 128
)

// Run starts the command, passes signals on to it, and returns its exit status. An error means that it did not start.
// The command stays in this process group, so that the terminal and job control work as usual.
func Run(command *exec.Cmd) (status int, err error) {
	// The command would inherit an ignored SIGPIPE. One that is caught goes back to its default there.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 16)
	for _, s := range passedOn {
		if !signal.Ignored(s) { // As under nohup, which must also hold for the command.
			signal.Notify(signals, s)
		}
	}
	defer signal.Stop(signals)

	if err := command.Start(); err != nil {
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			return notFoundStatus, err
		}
		return cannotRunStatus, err
	}
	ended := make(chan struct{})
	go func() {
		_ = command.Wait() // The status says all.
		close(ended)
	}()
	for {
		select {
		case s := <-signals:
			// A server takes a second Ctrl-C as the order to drop its requests.
			if !isFromKeyboard(s) {
				_ = command.Process.Signal(s)
			}
		case <-ended:
			return statusOf(command.ProcessState), nil
		}
	}
}

func statusOf(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return signalBase + int(status.Signal())
	}
	return state.ExitCode()
}

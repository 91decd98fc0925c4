package launch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"
)

const (
	pollInterval = 200 * time.Millisecond
	dialTimeout  = 2 * time.Second
	// childGrace is how long the rest of the group may outlive the command.
	childGrace = 3 * time.Second
)

// ErrAddressInUse means that a server which we did not start would be measured.
var ErrAddressInUse = errors.New("something already answers")

// Launcher starts one server at a time on an address.
type Launcher struct {
	// Address is the host and port on which the server will listen.
	Address string
	// Ready returns nil once the server can take requests. A Final error ends the wait.
	Ready func(context.Context) error
	// StartTimeout bounds the wait for Ready. StopTimeout is the time between SIGTERM and SIGKILL.
	StartTimeout, StopTimeout time.Duration
}

// Final marks an error of Launcher.Ready that waiting will not cure.
type Final struct{ Err error }

func (f Final) Error() string { return f.Err.Error() }

// CheckFree returns ErrAddressInUse if the address takes connections.
func (l Launcher) CheckFree(ctx context.Context) error {
	dialer := net.Dialer{Timeout: dialTimeout}
	if connection, err := dialer.DialContext(ctx, "tcp", l.Address); err == nil {
		_ = connection.Close()
		return fmt.Errorf("%w at %s", ErrAddressInUse, l.Address)
	}
	return context.Cause(ctx)
}

// Run starts a command with its output in the file logPath, calls use once the server is ready, and ends the
// command's process group whatever happens. If the command exits, use's context ends and Run returns the reason.
func (l Launcher) Run(ctx context.Context, args []string, logPath string, use func(context.Context) error) error {
	if err := l.CheckFree(ctx); err != nil {
		return err
	}
	command, err := start(args, logPath)
	if err != nil {
		return err
	}
	running, end := context.WithCancelCause(ctx)
	defer end(nil)
	exited := make(chan struct{})
	go func() {
		_ = command.Wait() // Its state says more.
		end(fmt.Errorf("the command ended (%s)", command.ProcessState))
		close(exited)
	}()
	defer l.stop(command.Process.Pid, exited)

	if err := l.awaitReady(running); err != nil {
		return fmt.Errorf("the server did not start: %w", err)
	}
	if err = use(running); err != nil && running.Err() != nil {
		return context.Cause(running)
	}
	return err
}

func start(args []string, logPath string) (*exec.Cmd, error) {
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600) // Servers print their keys.
	if err != nil {
		return nil, err
	}
	defer log.Close()
	command := exec.Command(args[0], args[1:]...)
	command.Stdout, command.Stderr = log, log
	return command, startGroup(command)
}

func (l Launcher) awaitReady(ctx context.Context) error {
	waiting, cancel := context.WithTimeout(ctx, l.StartTimeout)
	defer cancel()
	reason := errors.New("no answer")
	for waiting.Err() == nil {
		err := l.Ready(waiting)
		if _, final := errors.AsType[Final](err); final || err == nil {
			return err
		}
		if waiting.Err() == nil {
			reason = err
		}
		select {
		case <-waiting.Done():
		case <-time.After(pollInterval):
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("not ready after %s: %w", l.StartTimeout, reason)
}

// stop ends a process group, and waits for it, so that the next server finds the port and the devices free.
func (l Launcher) stop(group int, exited <-chan struct{}) {
	signalGroup(group, syscall.SIGTERM)
	select {
	case <-exited:
		if awaitEmpty(group, childGrace) {
			return
		}
	case <-time.After(l.StopTimeout):
	}
	signalGroup(group, syscall.SIGKILL)
	awaitEmpty(group, childGrace)
}

// awaitEmpty needs a limit even after SIGKILL: in a container without an init, ended children stay in the group.
func awaitEmpty(group int, limit time.Duration) bool {
	for deadline := time.Now().Add(limit); signalGroup(group, 0); time.Sleep(pollInterval / 4) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

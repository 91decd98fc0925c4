//go:build unix

package launch

import (
	"os/exec"
	"syscall"
)

// startGroup gives a command a process group of its own, whose id is the command's.
func startGroup(command *exec.Cmd) error {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return command.Start()
}

// signalGroup reports whether the group has any process.
func signalGroup(group int, signal syscall.Signal) bool { return syscall.Kill(-group, signal) == nil }

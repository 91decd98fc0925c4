//go:build !unix

package launch

import (
	"errors"
	"os/exec"
	"syscall"
)

func startGroup(*exec.Cmd) error {
	return errors.New("launching a server needs process groups, which this system lacks")
}

func signalGroup(int, syscall.Signal) bool { return false }

// Package supervise keeps a command's failures from ending its container. Kubernetes takes
// a whole pod out of service while any of its containers is down.
package supervise

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"syscall"
	"time"
)

// Command is a program, and how to look after it.
type Command struct {
	Args           []string
	Stdout, Stderr io.Writer
	// MaxMemory, in bytes, ends the program before the kernel would end the whole container. 0 is no limit.
	MaxMemory uint64
	// Warn is told of each failure.
	Warn func(string)
}

// RunOnce runs the program to its end. When ctx ends, the program gets SIGTERM, and all the time that it needs.
func (c *Command) RunOnce(ctx context.Context) {
	if err := c.run(ctx); err != nil && ctx.Err() == nil {
		c.Warn(fmt.Sprintf("%s failed: %v", c.Args[0], err))
	}
}

// KeepRunning starts the program again after each end and a pause, until ctx ends.
func (c *Command) KeepRunning(ctx context.Context, pause time.Duration) {
	for c.RunOnce(ctx); ctx.Err() == nil; c.RunOnce(ctx) {
		c.Warn(fmt.Sprintf("starting %s again in %s", c.Args[0], pause))
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func (c *Command) run(ctx context.Context) error {
	program := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	program.Stdout, program.Stderr = c.Stdout, c.Stderr
	program.Cancel = func() error { return program.Process.Signal(syscall.SIGTERM) }
	if err := program.Start(); err != nil {
		return err
	}
	if c.MaxMemory > 0 {
		if err := limitMemory(program.Process.Pid, c.MaxMemory); err != nil {
			c.Warn(fmt.Sprintf("%s runs without a limit on its memory: %v", c.Args[0], err))
		}
	}
	return program.Wait()
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/spf13/cobra"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/live"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/output/top"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver"
)

func newTopCommand() *cobra.Command {
	in := input{omit: forFindings}
	command := &cobra.Command{
		Use:   "top PATH...",
		Short: "Watch a running server",
		Long: "Follows the recordings under each PATH, and shows the last minutes' rates, latency and load, the requests in\n" +
			"flight and the current finding. Enter explains a request. Without a terminal it prints one snapshot.",
		Example: "  servingtrace top /var/run/servingtrace\n  servingtrace top prof/ > now.txt",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, paths []string) error {
			stdout := command.OutOrStdout()
			if isTerminal(stdout) && isTerminal(os.Stdin) && os.Getenv("TERM") != "dumb" {
				return in.showTop(command.Context(), paths, stdout)
			}
			return in.printSnapshot(command.Context(), paths, stdout, newConsole(command.ErrOrStderr()))
		},
	}
	in.addFlags(command.Flags())
	return command
}

func (in *input) showTop(ctx context.Context, paths []string, terminal io.Writer) error {
	// The files are read once a second, so more frames would only cost time.
	const framesPerSecond = 12
	program := tea.NewProgram(&top.Model{}, tea.WithOutput(terminal), tea.WithFPS(framesPerSecond), tea.WithoutSignalHandler())
	watching, stop := context.WithCancel(ctx)
	defer stop()
	watched := make(chan error, 1)
	go func() {
		watched <- in.watch(watching, paths, newConsole(warningLine{program}), func(u live.Update) { program.Send(u) })
		program.Quit()
	}()
	_, err := program.Run()
	stop()
	if failure := <-watched; !errors.Is(failure, context.Canceled) {
		err = errors.Join(err, failure)
	}
	return err
}

// warningLine shows each line that is written to it on top's screen.
type warningLine struct{ program *tea.Program }

func (w warningLine) Write(line []byte) (int, error) {
	w.program.Send(top.Warning(strings.TrimSpace(string(line))))
	return len(line), nil
}

func (in *input) printSnapshot(ctx context.Context, paths []string, stdout io.Writer, console *console) error {
	var board live.Board
	watching, stop := context.WithCancel(ctx)
	defer stop()
	err := in.watch(watching, paths, console, func(u live.Update) {
		if board.Apply(u); board.Present != nil {
			stop()
		}
	})
	switch {
	case board.Present == nil:
		return err
	case !board.Present.Found:
		return fmt.Errorf("%w in %s; top follows the files of the recorder and of msServiceProfiler",
			servingtracereceiver.ErrNoRecording, listed(paths))
	}
	_, err = io.WriteString(stdout, top.Snapshot(&board))
	return err
}

// watch follows the files until ctx is done, and sends an update after each look at them.
func (in *input) watch(ctx context.Context, paths []string, console *console, send func(live.Update)) error {
	const mostPending = 2000
	job, err := in.newJob(paths, console)
	if err != nil {
		return err
	}
	job.Receiver.PollInterval = time.Second
	var pending live.Update
	flush := func() {
		send(pending)
		pending = live.Update{}
	}
	reader := records.NewReader(records.Consumer{
		Request:      func(r *records.Request) { pending.Requests = append(pending.Requests, r) },
		Step:         func(s *records.Step) { pending.Steps = append(pending.Steps, s) },
		NeedsDetails: true,
	})
	reader.MaxWait = live.Recent
	take := func(_ context.Context, traces ptrace.Traces) error {
		if reader.Add(traces); len(pending.Requests)+len(pending.Steps) > mostPending {
			flush()
		}
		return nil
	}
	return job.Watch(ctx, live.History, take, func(status servingtracereceiver.Watching, inFlight []live.InFlight) {
		reader.Advance(status.Now)
		pending.Present = &live.Present{Found: status.Found, Now: status.Now, InFlight: inFlight}
		flush()
	})
}

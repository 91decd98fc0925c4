// Command servingtrace shows where an LLM server's time goes, from its trace files.
package main

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/heap"
	"github.com/servingtrace/servingtrace/internal/version"
)

const (
	// cannotTellStatus is for a gate that neither passed nor failed. Go itself exits with 2 on a crash.
	cannotTellStatus = 3
	// closedPipeStatus is what a shell reports for a command that SIGPIPE has ended.
	closedPipeStatus = 141
)

func main() {
	heap.Pace()
	// No signal may kill the process outright, which would leave its temporary files behind.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), endingSignals()...)
	status := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

func endingSignals() []os.Signal {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // It is ignored under nohup.
		signals = append(signals, syscall.SIGHUP)
	}
	return signals
}

const rootHelp = `Show where an LLM server's time goes.

Most commands read a recording. To get one:

  servingtrace run --keep prof/ -- python offline.py    record a vLLM script
  servingtrace run --keep prof/ -- vllm serve MODEL     record a server, until Ctrl-C
  servingtrace recorder install DIR                     for an engine that something else starts

msServiceProfiler's files, torch profiler traces and vLLM's own OTLP spans are recordings too.`

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:           "servingtrace",
		Short:         "Show where an LLM server's time goes",
		Long:          rootHelp,
		Version:       versionAndBuild(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.AddCommand(newExportCommand(), newReportCommand(), newCompareCommand(), newSweepCommand(), newReplayCommand())
	root.AddCommand(newPredictCommand(), newTuneCommand())
	root.AddCommand(newExplainCommand(), newTopCommand())
	root.AddCommand(newRunCommand(), newRecorderCommand(), newSuperviseCommand())
	err := root.ExecuteContext(ctx)
	if status, ok := errors.AsType[exitError](err); ok {
		return int(status)
	}
	switch {
	case err == nil:
		return 0
	case onlyClosedPipe(err):
		return closedPipeStatus
	}
	newConsole(stderr).fail(err)
	if errors.Is(err, errCannotTell) {
		return cannotTellStatus
	}
	return 1
}

// joinedError is what errors.Join returns.
type joinedError interface {
	error
	Unwrap() []error
}

// onlyClosedPipe reports whether all that failed is that the output's reader has left, as under `| head`.
func onlyClosedPipe(err error) bool {
	if joined, ok := errors.AsType[joinedError](err); ok {
		return !slices.ContainsFunc(joined.Unwrap(), func(err error) bool { return !onlyClosedPipe(err) })
	}
	failure, ok := errors.AsType[*fs.PathError](err)
	return ok && failure.Path == os.Stdout.Name() && errors.Is(failure, syscall.EPIPE)
}

// versionAndBuild also names the commit of a build between two releases.
func versionAndBuild() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "v"+version.Number {
		return version.Number + ", built from " + info.Main.Version
	}
	return version.Number
}

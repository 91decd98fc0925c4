package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/supervise"
)

const restartPause = 10 * time.Second

func newSuperviseCommand() *cobra.Command {
	var once bool
	var maxMiB uint32
	command := &cobra.Command{
		Use:   "supervise [flags] -- COMMAND...",
		Short: "Run a command beside an engine, so that its failure leaves the pod in service",
		Long: "Starts COMMAND again 10 s after each end. On SIGTERM it passes that on, waits, and exits with 0.\n" +
			"Kubernetes takes a pod out of service while any of its containers is down, so the sidecar runs under this.",
		Args: cobra.MinimumNArgs(1),
		Run: func(command *cobra.Command, args []string) {
			program := supervise.Command{
				Args: args, Stdout: command.OutOrStdout(), Stderr: command.ErrOrStderr(),
				MaxMemory: uint64(maxMiB) << 20, Warn: newConsole(command.ErrOrStderr()).warn,
			}
			if once {
				program.RunOnce(command.Context())
			} else {
				program.KeepRunning(command.Context(), restartPause)
			}
		},
	}
	command.Flags().SetInterspersed(false)
	command.Flags().BoolVar(&once, "once", false, "run it once, and exit with 0 even if it fails")
	command.Flags().Uint32Var(&maxMiB, "max-mib", 0, "end the command, and not its container, past this much memory (Linux)")
	return command
}

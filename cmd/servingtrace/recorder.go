package main

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/record/plugin"
	"github.com/servingtrace/servingtrace/recorder"
)

func newRecorderCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "recorder",
		Short: "Install the plugin that records an engine",
		// Without these, a mistyped subcommand would print the help and succeed.
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(&cobra.Command{
		Use:   "install DIR",
		Short: "Write the recorder into a folder for PYTHONPATH",
		Long: "Writes the recorder, and the metadata by which vLLM and SGLang find it, into DIR. It needs no pip and no network.\n" +
			"It replaces the files of an earlier install, and never any other.",
		Example: "  servingtrace recorder install /opt/recorder\n" +
			"  PYTHONPATH=/opt/recorder SERVINGTRACE_RECORD_DIR=/prof vllm serve MODEL",
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			dir, err := filepath.Abs(args[0])
			if err != nil {
				return err
			}
			if err := plugin.Install(recorder.Source, dir); err != nil {
				return err
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "wrote the recorder into %s\n"+
				"To record, add that folder to the engine's PYTHONPATH, and set SERVINGTRACE_RECORD_DIR.\n", dir)
			return err
		},
	})
	return command
}

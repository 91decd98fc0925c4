package outfile

import (
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/layerwise"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver"
)

// guard fails if path is one of inputs, or could be found as a recording in any
// folder: links can lead a search anywhere. existing is nil if there is no such file.
func guard(path string, existing fs.FileInfo, inputs []string) error {
	if servingtracereceiver.IsRecordingName(path) || layerwise.IsProfileName(path) {
		return fmt.Errorf("%s is named like a recording, which is never overwritten", path)
	}
	if existing == nil || existing.Size() == 0 {
		return nil
	}
	isInput := slices.ContainsFunc(inputs, func(input string) bool {
		info, err := os.Stat(input)
		return err == nil && os.SameFile(existing, info)
	})
	// A shell pattern can make an earlier output an input, which the receiver skips.
	isOwn, err := servingtracereceiver.IsOwnOutput(path, isInput)
	switch {
	case err != nil:
		return fmt.Errorf("cannot tell whether %s is a recording: %w", path, err)
	case isOwn:
		return nil
	case isInput:
		return fmt.Errorf("%s is an input, which is never overwritten", path)
	case servingtracereceiver.MayBeInput(path):
		return fmt.Errorf("%s may be a recording, which is never overwritten", path)
	}
	return nil
}

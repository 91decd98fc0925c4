package integration_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

// The ground truth checks only what the engines logged. The digests notice a change
// to anything else in a span, so that a refactoring can show that it changed nothing.
func TestEveryRecordingGivesTheSpansOfItsDigest(t *testing.T) {
	var digests strings.Builder
	for _, name := range testkit.Recordings(t, "*") {
		for _, inputs := range [][]string{{"prof"}, {"native-otlp.jsonl"}, {"prof", "native-otlp.jsonl"}, {"torch"}, {"prof", "torch"}} {
			if paths, exist := inputPaths(t, name, inputs); exist {
				spans := derive(t, paths...)
				fmt.Fprintln(&digests, name, strings.Join(inputs, "+"), len(spans), digest(spans))
			}
		}
	}
	testkit.RequireGolden(t, filepath.Join(testkit.Root(t), "testdata", "digests.txt"), digests.String())
}

func inputPaths(t *testing.T, recording string, inputs []string) (paths []string, exist bool) {
	for _, input := range inputs {
		path := testkit.Path(t, recording, input)
		if _, err := os.Stat(path); err != nil {
			require.ErrorIs(t, err, os.ErrNotExist)
			return nil, false
		}
		paths = append(paths, path)
	}
	return paths, true
}

// digest does not depend on the order of the spans.
func digest(spans testkit.Spans) string {
	contents := make([]string, len(spans))
	for i, span := range spans {
		contents[i] = span.String()
	}
	slices.Sort(contents)
	sum := sha256.Sum256([]byte(strings.Join(contents, "\n")))
	return fmt.Sprintf("%x", sum[:8])
}

//go:build unix

package launch

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestACommandIsSplitLikeAShellsButNothingIsExpanded(t *testing.T) {
	command, err := Parse(`env A=$HOME serve 'my model' --config '{"a": [1, 2]}' {flags} "$(date); *"`)
	require.NoError(t, err)
	assert.Equal(t,
		[]string{"env", "A=$HOME", "serve", "my model", "--config", `{"a": [1, 2]}`, "--name", "a b", "$(date); *"},
		command.With([]string{"--name", "a b"}))
	assert.Len(t, command.With(nil), 7)
}

func TestACommandThatCannotWorkIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":                        "{flags} once",
		"env serve":               "{flags} once",
		"{flags}":                 "{flags} once",
		"env {flags} {flags}":     "{flags} once",
		"sh -c 'serve {flags}'":   "an argument of its own",
		"env serve {flags} > log": "without a shell",
		"env a && serve {flags}":  "without a shell",
		"env 'serve {flags}":      "quote is not closed",
		"A=1 serve {flags}":       "begin with env",
		"no-such-server {flags}":  "not found",
	} {
		_, err := Parse(text)
		assert.ErrorContains(t, err, want, text)
	}
}

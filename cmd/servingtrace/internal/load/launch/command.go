// Package launch starts a server from a user's command line, waits until it is ready, and ends it.
package launch

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/mattn/go-shellwords"
)

// Placeholder marks where a candidate's flags go in a command.
const Placeholder = "{flags}"

// Command is a program and its arguments, one of which is Placeholder.
type Command []string

// Words splits a text at spaces, and obeys quotes and backslashes as a shell does. It expands nothing.
func Words(text string) ([]string, error) {
	var parser shellwords.Parser
	words, err := parser.Parse(text)
	if err != nil {
		return nil, errors.New("a quote is not closed, or a bracket is not quoted")
	}
	if parser.Position >= 0 {
		return nil, errors.New("it runs without a shell, so ; & | < and > have no meaning: quote them, or use a script")
	}
	return words, nil
}

// Parse reads a launch command, and checks that its program exists.
func Parse(text string) (Command, error) {
	words, err := Words(text)
	if err != nil {
		return nil, err
	}
	if slices.Index(words, Placeholder) < 1 || strings.Count(text, Placeholder) > 1 {
		return nil, fmt.Errorf("expected a program, and %s once as an argument of its own", Placeholder)
	}
	if _, err := exec.LookPath(words[0]); err != nil {
		if strings.Contains(words[0], "=") {
			return nil, errors.New("it runs without a shell: to set a variable, begin with env")
		}
		return nil, err
	}
	return words, nil
}

// With returns the program and its arguments, with flags in place of Placeholder.
func (c Command) With(flags []string) []string {
	at := slices.Index(c, Placeholder)
	return slices.Concat(c[:at], flags, c[at+1:])
}

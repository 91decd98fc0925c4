// Package recorder holds the source of the Python recorder, so that the command line can carry it.
package recorder

import "embed"

// Source is pyproject.toml and the Python package. Naming the folder would leave out __init__.py.
//
//go:embed pyproject.toml servingtrace_recorder/*.py servingtrace_recorder/*/*.py
var Source embed.FS

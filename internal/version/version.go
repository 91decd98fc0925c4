// Package version holds the number of the release.
package version

// Number is also in recorder/pyproject.toml and builder-config.yaml. It is written out, and not
// stamped by the release's build, so that `go install`, ocb and pip give the same one.
const Number = "0.2.0"

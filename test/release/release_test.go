//go:build e2e

// Package release tries the files of a release as a user would, outside the checkout.
package release

import (
	"debug/buildinfo"
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/version"
	"github.com/servingtrace/servingtrace/recorder"
	"github.com/servingtrace/servingtrace/test/internal/rig"
)

var folder = flag.String("release", "../../build/release", "the folder with the release's files")

const wheel = "servingtrace_recorder-" + version.Number + "-py3-none-any.whl"

// binaries lists what each platform's archive holds.
var binaries = map[string][]string{
	"linux_amd64": {"servingtrace", "otelcol-servingtrace"}, "darwin_amd64": {"servingtrace"},
	"linux_arm64": {"servingtrace", "otelcol-servingtrace"}, "darwin_arm64": {"servingtrace"},
}

func archive(platform string) string {
	return "servingtrace_" + version.Number + "_" + platform + ".tar.gz"
}

func unpack(t *testing.T, platform string) string {
	dir := t.TempDir()
	rig.Output(t, "tar", "-xzf", filepath.Join(*folder, archive(platform)), "-C", dir)
	return dir
}

func TestEveryFileHasItsChecksum(t *testing.T) {
	want := []string{wheel + ": OK", "servingtrace_" + version.Number + "_image.tar: OK"}
	for platform := range binaries {
		want = append(want, archive(platform)+": OK")
	}
	check := exec.Command("sha256sum", "--check", "checksums.txt")
	check.Dir, check.Env = *folder, []string{"LC_ALL=C"}
	assert.ElementsMatch(t, want, strings.Split(rig.OutputOf(t, check), "\n"))
}

func TestEachArchiveIsForItsPlatform(t *testing.T) {
	for platform, names := range binaries {
		dir := unpack(t, platform)
		for _, name := range names {
			info, err := buildinfo.ReadFile(filepath.Join(dir, name))
			require.NoError(t, err)
			system, architecture, _ := strings.Cut(platform, "_")
			for _, setting := range []string{"GOOS=" + system, "GOARCH=" + architecture, "CGO_ENABLED=0"} {
				assert.Contains(t, info.String(), setting, platform)
			}
		}
		for _, name := range []string{
			"LICENSE", "licenses/echarts/LICENSE-d3", "licenses/echarts/NOTICE", "docs/run.md", "deploy/kubernetes/component/kustomization.yaml",
		} {
			assert.FileExists(t, filepath.Join(dir, name))
		}
	}
}

func TestTheArchiveAloneRecordsAndReports(t *testing.T) {
	platform := runtime.GOOS + "_" + runtime.GOARCH
	dir := unpack(t, platform)
	for _, name := range binaries[platform] {
		assert.Contains(t, rig.Output(t, filepath.Join(dir, name), "--version"), " version "+version.Number)
	}
	run := exec.Command(filepath.Join(dir, "servingtrace"), append([]string{"run", "--keep", dir + "/prof", "--report", dir, "--"}, rig.Serve(5)...)...)
	run.Dir, run.Env = rig.StandIn(t), append(os.Environ(), "PYTHONPATH=")
	rig.OutputOf(t, run)
	assert.FileExists(t, filepath.Join(dir, "report.html"))
	assert.Len(t, rig.Export(t, run.Path, dir+"/prof").Named("request"), 5)
}

func TestTheWheelInstallsOfflineAndRecords(t *testing.T) {
	site, prof := t.TempDir(), t.TempDir()
	rig.Output(t, "python3", "-m", "pip", "install", "--no-index", "--disable-pip-version-check", "--target", site, filepath.Join(*folder, wheel))
	require.NoError(t, fs.WalkDir(recorder.Source, "servingtrace_recorder", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			assert.FileExists(t, filepath.Join(site, name), "pyproject.toml must list each package")
		}
		return err
	}))

	args := rig.Serve(5)
	serve := exec.Command(args[0], args[1:]...)
	serve.Dir, serve.Env = rig.StandIn(t), append(os.Environ(), "PYTHONPATH="+site, "SERVINGTRACE_RECORD_DIR="+prof)
	rig.OutputOf(t, serve)
	assert.Len(t, rig.Export(t, rig.InCheckout(t, "bin/servingtrace"), prof).Named("request"), 5)
}

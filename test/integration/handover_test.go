package integration_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/ulikunitz/xz"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"golang.org/x/text/encoding/unicode"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/test/offline"
)

func packedAs(t *testing.T, suffix string, data []byte) []byte {
	var out bytes.Buffer
	var packer io.WriteCloser = gzip.NewWriter(&out)
	var err error
	switch suffix {
	case ".zst":
		packer, err = zstd.NewWriter(&out)
	case ".xz":
		packer, err = xz.NewWriter(&out)
	}
	require.NoError(t, err)
	_, err = packer.Write(data)
	require.NoError(t, err)
	require.NoError(t, packer.Close())
	return out.Bytes()
}

func archivesOf(t *testing.T, dir string) (tarred, zipped []byte) {
	var tarOut, zipOut bytes.Buffer
	tarWriter, zipWriter := tar.NewWriter(&tarOut), zip.NewWriter(&zipOut)
	require.NoError(t, tarWriter.AddFS(os.DirFS(dir)))
	require.NoError(t, zipWriter.AddFS(os.DirFS(dir)))
	require.NoError(t, tarWriter.Close())
	require.NoError(t, zipWriter.Close())
	return tarOut.Bytes(), zipOut.Bytes()
}

// savedAgain returns a copy of a folder, with each file as change leaves it.
func savedAgain(t *testing.T, dir string, change func(name string, data []byte) (string, []byte)) string {
	to := t.TempDir()
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		name, data := change(entry.Name(), data)
		return os.WriteFile(filepath.Join(to, name), data, 0o600)
	}))
	return to
}

func TestPackedFilesGiveTheSameSpansAndLeaveNothingBehind(t *testing.T) {
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	for _, dir := range []string{
		testkit.Prof(t, "recorder-offline"), testkit.Prof(t, "serve-killed-wal"), testkit.Path(t, "torch", "torch"),
	} {
		want := derive(t, dir)
		tarred, zipped := archivesOf(t, dir)
		testkit.RequireSame(t, want, derive(t, writeNative(t, string(zipped))))
		job := offline.NewJob("-")
		job.Once.Stdin = bytes.NewReader(packedAs(t, ".gz", tarred))
		testkit.RequireSame(t, want, run(t, job))
		testkit.RequireSame(t, want, derive(t, savedAgain(t, dir, func(name string, data []byte) (string, []byte) {
			return name + ".zst", packedAs(t, ".zst", data)
		})))
	}
	left, err := os.ReadDir(scratch)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestEditedRecorderFilesGiveTheSameSpans(t *testing.T) {
	dir := testkit.Prof(t, "recorder-offline")
	want := derive(t, dir)
	var joined []byte
	for _, change := range []func(name string, data []byte) (string, []byte){
		func(name string, data []byte) (string, []byte) { return name, bytes.TrimSpace(data) },
		func(name string, data []byte) (string, []byte) {
			joined = append(joined, data...)
			return "copy of " + name + ".txt", data
		},
		func(name string, data []byte) (string, []byte) {
			if strings.Contains(name, "21186") {
				return name, data
			}
			return name + ".xz", packedAs(t, ".xz", data)
		},
		func(name string, data []byte) (string, []byte) {
			encoder := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
			data, err := encoder.Bytes(bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n")))
			require.NoError(t, err)
			return name, data
		},
	} {
		testkit.RequireSame(t, want, derive(t, savedAgain(t, dir, change)))
	}
	testkit.RequireSame(t, want, derive(t, writeNative(t, string(joined))))
}

func TestEveryFileOfAnArchiveIsAccountedForUnderTheUsersPath(t *testing.T) {
	dir := testkit.Copy(t, "recorder-offline")
	for name, text := range map[string]string{"server.log": "up", "odd.bin": "\x01\x02", "run.sh": "vllm serve"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	_, zipped := archivesOf(t, dir)
	path := writeNative(t, string(zipped))
	core, logs := observer.New(zap.WarnLevel)
	job := offline.NewJob(path)
	job.Logger = zap.New(core)
	reading, err := job.Run(t.Context(), func(context.Context, ptrace.Traces) error { return nil })
	require.NoError(t, err)
	require.Len(t, logs.All(), 2)
	assert.Contains(t, logs.All()[0].ContextMap()["path"], filepath.Base(path)+"/server.log")
	assert.Contains(t, logs.All()[0].ContextMap()["error"], "it is a log")
	assert.Contains(t, reading.Account.Warnings()[0], "1 of 5 files")
	assert.Contains(t, reading.Account.Warnings()[0], "odd.bin")
}

func TestARecordedRequestThatFailedHasAnErrorType(t *testing.T) {
	for _, kind := range []string{"finished", "responded"} {
		ending := `"k":"` + kind + `","id":"0","reason":`
		dir := savedAgain(t, testkit.Prof(t, "recorder-offline"), func(name string, data []byte) (string, []byte) {
			return name, bytes.ReplaceAll(data, []byte(ending+`"length"`), []byte(ending+`"error"`))
		})
		spans := derive(t, dir)
		assert.Nil(t, only(t, spans.Requests("1")).Attrs["error.type"])
		assert.Equal(t, "error", only(t, spans.Requests("0")).Attrs["error.type"], kind)
	}
}

package unpack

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

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func tarOf(t testing.TB, headers ...tar.Header) []byte {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, header := range headers {
		require.NoError(t, archive.WriteHeader(&header))
		_, err := archive.Write(make([]byte, header.Size))
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	return out.Bytes()
}

func gzipOf(t testing.TB, data []byte) []byte {
	var out bytes.Buffer
	packer := gzip.NewWriter(&out)
	_, err := packer.Write(data)
	require.NoError(t, err)
	require.NoError(t, packer.Close())
	return out.Bytes()
}

// extract returns the sizes of the files written, and requires that all lie in the archive's folder.
func extract(t *testing.T, data []byte) (sizes map[string]int64, lost []string, err error) {
	dir := t.TempDir()
	path, scratch := filepath.Join(dir, "archive"), &Scratch{root: filepath.Join(dir, "scratch")}
	require.NoError(t, os.WriteFile(path, data, 0o600))
	archive, err := Open(t.Context(), path, &Allowance{left: 1 << 20})
	if err != nil {
		return nil, nil, err
	}
	defer archive.Close()
	folder, err := scratch.Place("files", path)
	require.NoError(t, err)
	err = Extraction{
		Scratch: scratch, Folder: folder,
		Needed: func(name string, _ []byte) bool { return name != "weights" },
		Lost:   func(name string, _ error) { lost = append(lost, name) },
	}.Extract(t.Context(), archive)
	sizes = map[string]int64{}
	require.NoError(t, filepath.Walk(dir, func(found string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() && found != path {
			require.True(t, info.Mode().IsRegular() && strings.HasPrefix(found, folder), found)
			sizes[strings.TrimPrefix(scratch.Shown(found), path)] = info.Size()
		}
		return nil
	}))
	return sizes, lost, err
}

func TestOnlyRegularFilesWithinTheArchiveAreWritten(t *testing.T) {
	sizes, lost, err := extract(t, tarOf(t,
		tar.Header{Name: "../out", Size: 1}, tar.Header{Name: "link", Typeflag: tar.TypeSymlink, Linkname: ".."},
		tar.Header{Name: "link/in", Size: 2}, tar.Header{Name: "/prof/a", Size: 3}, tar.Header{Name: "weights", Size: 2 * HeadSize}))
	require.NoError(t, err)
	assert.Equal(t, map[string]int64{"/link/in": 2, "/prof/a": 3, "/weights": HeadSize}, sizes)
	assert.Equal(t, []string{"../out"}, lost)
}

func TestUnpackingEndsAtTheLimitAndAtACut(t *testing.T) {
	large := tarOf(t, tar.Header{Name: "a", Size: 1}, tar.Header{Name: "b", Size: 4 << 20})
	sizes, _, err := extract(t, gzipOf(t, large))
	require.ErrorIs(t, err, ErrTooLarge)
	assert.Less(t, sizes["/b"], int64(2<<20))

	sizes, _, err = extract(t, large[:5000])
	require.ErrorIs(t, err, errCutShort)
	assert.EqualValues(t, 1, sizes["/a"])
}

func TestReadingEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := io.ReadAll(NewAllowance(1).Limit(ctx, strings.NewReader("a")))
	assert.ErrorIs(t, err, context.Canceled)
}

func FuzzExtract(f *testing.F) {
	plain := tarOf(f, tar.Header{Name: "a/b", Size: 3}, tar.Header{Name: "../c"})
	var zipped bytes.Buffer
	archive := zip.NewWriter(&zipped)
	_, err := archive.Create(`a\b`)
	require.NoError(f, err)
	require.NoError(f, archive.Close())
	for _, seed := range [][]byte{plain, gzipOf(f, plain), zipped.Bytes(), gzipOf(f, zipped.Bytes())} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) { _, _, _ = extract(t, data) })
}

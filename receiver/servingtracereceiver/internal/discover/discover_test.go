package discover

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func tree(t *testing.T, names ...string) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	add(t, dir, names...)
	return dir
}

func add(t *testing.T, dir string, names ...string) {
	t.Helper()
	for _, name := range names {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, nil, 0o600))
	}
}

func find(f *Finder, now time.Time) (all []Found) {
	f.Find(now, func(found Found) { all = append(all, found) })
	return all
}

func names(dir string, all []Found) (names []string) {
	for _, found := range all {
		names = append(names, strings.TrimPrefix(found.Path, dir+"/"))
	}
	return names
}

func TestASearchGoesDownAndLeavesOutWhatIsHidden(t *testing.T) {
	dir := tree(t, "a", "sub/deep/b", ".hidden", ".git/c", "lost+found/d")
	assert.ElementsMatch(t, []string{"a", "sub/deep/b"}, names(dir, find(New([]string{dir}), time.Now())))

	hidden := filepath.Join(dir, ".hidden")
	assert.Equal(t, []Found{{Path: hidden, ListedAs: hidden, Named: true}}, find(New([]string{hidden}), time.Now()))
}

func TestLinksAreFollowedButNotInCircles(t *testing.T) {
	dir, elsewhere := tree(t), tree(t, "target")
	link, target := filepath.Join(dir, "link"), filepath.Join(elsewhere, "target")
	require.NoError(t, os.Symlink(target, link))
	require.NoError(t, os.Symlink(dir, filepath.Join(dir, "circle")))
	require.NoError(t, os.Symlink("nowhere", filepath.Join(dir, "dangling")))
	assert.Equal(t, []Found{{Path: target, ListedAs: link}}, find(New([]string{dir}), time.Now()))
}

func TestAMissingPathIsReportedAndFoundOnceItExists(t *testing.T) {
	dir := tree(t)
	finder := New([]string{filepath.Join(dir, "late")})
	found := find(finder, time.Now())
	require.Len(t, found, 1)
	require.ErrorIs(t, found[0].Err, fs.ErrNotExist)

	add(t, dir, "late/a")
	assert.Equal(t, []string{"late/a"}, names(dir, find(finder, time.Now())))
}

func TestOldFoldersAreLookedAtInTurnAndListedOnlyIfTheyChanged(t *testing.T) {
	const folders = 3 * quietPerPass
	dir := tree(t)
	for i := range folders {
		add(t, dir, fmt.Sprint(i, "/old"))
	}
	finder, later := New([]string{dir}), time.Now().Add(time.Hour)
	require.Len(t, find(finder, later), folders)
	require.Empty(t, find(finder, later))

	for i := range folders {
		require.NoError(t, os.Chtimes(filepath.Join(dir, fmt.Sprint(i)), later, later))
	}
	assert.LessOrEqual(t, len(find(finder, later)), quietPerPass)
	for range 3 {
		find(finder, later)
	}
	assert.Len(t, find(finder, later), folders)
}

func TestUnmatchedPathsExistAndHoldNoneOfTheFiles(t *testing.T) {
	dir := tree(t, "run/a", "run-2/b")
	paths := []string{dir + "/run", dir + "/run-2", dir + "/run-2/b", dir + "/missing"}
	assert.Equal(t, paths[:1], New(paths).Unmatched([]string{dir + "/run-2/b"}))
}

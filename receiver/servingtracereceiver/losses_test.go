package servingtracereceiver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

// writePart writes a file of the recorder, with a request whose id is the part's number.
func writePart(t *testing.T, dir string, part int) string {
	t.Helper()
	now := time.Now().UnixNano() + int64(part)
	path := filepath.Join(dir, fmt.Sprintf("servingtrace-run-7-1-%06d.jsonl", part))
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil,
		`{"t":%[1]d,"k":"header","format":"servingtrace-recorder","version":1,"engine":"vllm","run":"run","host":"pod","pid":7,"stream":1}`+"\n"+
			`{"t":%[1]d,"k":"queued","id":"%[2]d","prompt":5}`+"\n", now, part), 0o600))
	return path
}

func (f *fixture) skippedPaths() (causes []string) {
	for _, entry := range f.logs.FilterMessage("Skipped a path").All() {
		causes = append(causes, entry.ContextMap()["error"].(string))
	}
	return causes
}

func TestPartsThatCameAndWentWhileStoppedAreReportedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		f := newFixture(t, dir)
		f.config.Storage = &testkit.StorageID
		first := writePart(t, dir, 3)
		f.start()
		settle()
		f.stop()
		require.Empty(t, f.skippedPaths(), "what went before the first start is not its loss")

		require.NoError(t, os.Remove(first))
		writePart(t, dir, 7)
		writePart(t, dir, 8)
		for range 2 {
			f.start()
			settle()
			f.stop()
		}
		assert.Equal(t, []string{"3", "7", "8"}, f.names())
		require.Len(t, f.skippedPaths(), 1)
		assert.Contains(t, f.skippedPaths()[0], "maybe with later parts")
	})
}

func TestAPartDeletedWhileTheSinkBlocksIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, outage := t.TempDir(), make(chan struct{})
		f := newFixture(t, dir)
		first := writePart(t, dir, 1)
		f.setRefuse(func(context.Context, *event.Batch) error { <-outage; return nil })
		f.start()
		settle()
		writePart(t, dir, 2)
		require.NoError(t, os.Remove(first))
		close(outage)
		time.Sleep(time.Hour)
		assert.Len(t, f.skippedPaths(), 1)
	})
}

func TestPartsThatWereSentMayComeInAnyOrderAndGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		f := newFixture(t, dir)
		f.config.Storage = &testkit.StorageID
		f.start()
		paths := map[int]string{}
		for _, part := range []int{1, 3, 2} {
			paths[part] = writePart(t, dir, part)
			settle()
		}
		f.stop()
		require.NoError(t, errors.Join(os.Remove(paths[1]), os.Remove(paths[2])))
		f.start()
		time.Sleep(time.Hour)
		assert.Equal(t, []string{"1", "3", "2"}, f.names())
		assert.Empty(t, f.skippedPaths())
	})
}

func TestAFileDeletedBeforeItsEndWasReadIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		f := newFixture(t, dir)
		read := writePart(t, dir, 1)
		f.setRefuse(func(context.Context, *event.Batch) error { return errors.New("outage") })
		f.start()
		settle()
		unread := writePart(t, dir, 2)
		settle()
		require.NoError(t, errors.Join(os.Remove(read), os.Remove(unread)))
		settle()
		f.setRefuse(nil)
		time.Sleep(time.Hour)
		assert.Equal(t, []string{"1"}, f.names())
		require.Len(t, f.skippedPaths(), 1)
		assert.Contains(t, f.skippedPaths()[0], "before all of it was read")
	})
}

// deletePart does what the recorder's budget does.
func deletePart(t *testing.T, path string, modified time.Time) {
	t.Helper()
	mark := strings.TrimSuffix(path, "jsonl") + "deleted"
	require.NoError(t, errors.Join(os.Remove(path), os.WriteFile(mark, nil, 0o600), os.Chtimes(mark, modified, modified)))
}

func TestAMarkIsReportedUnlessItsPartWasRead(t *testing.T) {
	for name, c := range map[string]struct {
		read        bool
		grewFor     time.Duration
		wantReports int
	}{
		"never seen":          {false, 0, 1},
		"read":                {true, 0, 0},
		"grown while stopped": {true, time.Minute, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir, written := t.TempDir(), time.Now()
				f := newFixture(t, dir)
				f.config.Storage = &testkit.StorageID
				part := writePart(t, dir, 1)
				if c.read {
					f.start()
					settle()
					f.stop()
				}
				deletePart(t, part, written.Add(c.grewFor))
				f.start()
				time.Sleep(time.Hour)
				require.Len(t, f.skippedPaths(), c.wantReports)
				for _, cause := range f.skippedPaths() {
					assert.Contains(t, cause, "disk budget deleted")
				}
			})
		})
	}
}

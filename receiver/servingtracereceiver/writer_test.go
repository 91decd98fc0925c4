package servingtracereceiver

import (
	"bufio"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof/vocabulary"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// File locks belong to a process, so only a writer in another one can show that
// the reader takes none. The test binary runs itself as that writer.
const writerFolderVariable = "SERVINGTRACE_TEST_WRITER_FOLDER"

func init() {
	if dir := os.Getenv(writerFolderVariable); dir != "" {
		runWriter(exitOnFailure{}, dir)
		os.Exit(0)
	}
}

// exitOnFailure lets the writer's process use require outside a test.
type exitOnFailure struct{}

func (exitOnFailure) Errorf(format string, args ...any) { fmt.Printf(format, args...) }
func (exitOnFailure) FailNow()                          { os.Exit(1) }

// runWriter obeys commands on standard input, and answers each with the
// number of committed rows. Any failed statement ends it.
func runWriter(t require.TestingT, dir string) {
	w, err := testkit.Process{Host: "pod", PID: 7, Parent: 1}.Create(dir)
	require.NoError(t, err)
	committed := 0
	insert := func(from, count int, prefix string) {
		for i := from; i < from+count; i++ {
			now := time.Now().UnixNano()
			text := fmt.Sprintf(`{"rid": "%s%d", "recvTokenSize=": 1, "padding": "%s"}`, prefix, i, strings.Repeat("x", i*37%3000+i%50/49*9000))
			require.NoError(t, w.Insert(testkit.Row{Name: "httpRes", Start: now, End: now, Text: text}))
		}
	}
	for input := bufio.NewScanner(os.Stdin); input.Scan(); fmt.Println("rows", committed) {
		command, argument, _ := strings.Cut(input.Text(), " ")
		count, _ := strconv.Atoi(argument)
		switch command {
		case "commits":
			for i := range count {
				require.NoError(t, w.Conn.Exec("BEGIN"))
				insert(committed, 1+i%7, "")
				require.NoError(t, w.Conn.Exec("COMMIT"))
				committed += 1 + i%7
				time.Sleep(2 * time.Millisecond)
			}
		case "spill":
			require.NoError(t, w.Conn.Exec("PRAGMA cache_size=10; BEGIN"))
			// Committed pages are overwritten too, so a reader that ignores the journal sees it.
			require.NoError(t, w.Conn.Exec("UPDATE slice SET args = replace(args, 'rid', 'bad')"))
			insert(committed, count, "uncommitted")
		case "reopen":
			require.NoError(t, w.Conn.Close())
			w, err = testkit.Process{Host: "pod", PID: 7, Parent: 1}.Create(dir)
			require.NoError(t, err)
		default:
			require.NoError(t, w.Conn.Exec(input.Text()))
		}
	}
	require.NoError(t, w.Conn.Close())
}

type writerProcess struct {
	t       *testing.T
	command *exec.Cmd
	input   io.WriteCloser
	output  *bufio.Reader
}

func startWriter(t *testing.T, dir string) *writerProcess {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	command := exec.CommandContext(ctx, os.Args[0])
	command.Env = append(os.Environ(), writerFolderVariable+"="+dir)
	input, err := command.StdinPipe()
	require.NoError(t, err)
	output, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	t.Cleanup(func() { cancel(); _ = command.Wait() })
	return &writerProcess{t: t, command: command, input: input, output: bufio.NewReader(output)}
}

// do runs a command, and fails the test if any commit failed.
func (w *writerProcess) do(command string) (rows int) {
	w.t.Helper()
	_, err := fmt.Fprintln(w.input, command)
	require.NoError(w.t, err)
	line, _ := w.output.ReadString('\n')
	if _, err := fmt.Sscanf(line, "rows %d", &rows); err != nil {
		rest, _ := io.ReadAll(w.output)
		w.t.Fatalf("the writer failed at %q:\n%s%s", command, line, rest)
	}
	return rows
}

// tail reads a file as fast as it can, and checks that each row comes once and in order.
type tail struct {
	t      *testing.T
	file   source.File
	cursor source.Cursor
	rows   int
}

func (r *tail) read() (count int) {
	if _, err := r.file.Describe(); err != nil {
		assert.ErrorIs(r.t, err, source.ErrBusy)
		return 0
	}
	err := r.file.Read(source.Request{Engine: "vllm", After: r.cursor, Limit: 1 << 20}, func(record source.Record) {
		if assert.NoError(r.t, record.Err) {
			assert.Equal(r.t, strconv.Itoa(r.rows), record.Events[0].Name)
		}
		r.cursor = record.Cursor
		r.rows++
		count++
	})
	if err != nil {
		assert.ErrorIs(r.t, err, source.ErrBusy)
	}
	return count
}

// during reads while the writer works, and returns how many reads brought rows.
func (r *tail) during(w *writerProcess, commands ...string) (advances int) {
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for !r.t.Failed() {
			select {
			case <-stop:
				return
			default:
				advances += min(r.read(), 1)
			}
		}
	}()
	defer func() { close(stop); <-stopped }()
	for _, command := range commands {
		w.do(command)
	}
	return advances
}

func (r *tail) requireAll(w *writerProcess) {
	r.t.Helper()
	for r.read() > 0 {
		continue
	}
	require.Equal(r.t, w.do("SELECT 1"), r.rows)
}

// folderState changes when a file is created, removed or written.
func folderState(t *testing.T, dir string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	state := map[string]string{}
	for _, entry := range entries {
		info, err := entry.Info()
		require.NoError(t, err)
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		require.NoError(t, err)
		state[entry.Name()] = fmt.Sprint(info.ModTime(), sha256.Sum256(data))
	}
	info, err := os.Stat(dir)
	require.NoError(t, err)
	state["."] = info.ModTime().String()
	return state
}

func TestReadingBesideAWriterInAnotherProcess(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "ms_service_pod-7.db")
	w := startWriter(t, dir)
	w.do("commits 1")
	newTail := func() *tail { return &tail{t: t, file: msprof.Open(path, vocabulary.Options{})} }
	reader := newTail()
	// With the writer at rest, a reader from the start must see all and change nothing.
	checkAtRest := func(sideFile string) {
		t.Helper()
		before := folderState(t, dir)
		if sideFile != "" {
			require.Contains(t, before, filepath.Base(path)+sideFile)
		}
		reader.requireAll(w)
		newTail().requireAll(w)
		require.Equal(t, before, folderState(t, dir))
	}

	for _, mode := range []string{"PRAGMA synchronous=FULL", "PRAGMA synchronous=OFF"} {
		t.Log("rollback journal,", mode)
		assert.Greater(t, reader.during(w, mode, "commits 200"), 10)
		checkAtRest("")

		t.Log("paused after a cache spill")
		size := func() int64 { info, err := os.Stat(path); require.NoError(t, err); return info.Size() }
		committedSize := size()
		reader.during(w, "spill 300")
		require.Greater(t, size(), committedSize, "the transaction did not spill")
		checkAtRest("-journal")
		reader.during(w, "ROLLBACK", "commits 20")
		checkAtRest("")
	}

	t.Log("WAL, with checkpoints and resets")
	assert.Greater(t, reader.during(w, "PRAGMA journal_mode=WAL", "PRAGMA wal_autocheckpoint=20", "commits 300"), 10)
	checkAtRest("-wal")
	for range 10 {
		reader.during(w, "commits 10", "PRAGMA wal_checkpoint(TRUNCATE)", "commits 10", "PRAGMA wal_checkpoint(RESTART)", "commits 3", "reopen")
	}
	reader.during(w, "commits 30", "spill 300")
	checkAtRest("-wal")

	t.Log("a reader that starts far behind")
	late := newTail()
	assert.Positive(t, late.during(w, "ROLLBACK", "PRAGMA wal_autocheckpoint=20", "commits 200"))
	late.requireAll(w)
	require.NoError(t, w.input.Close())
	require.NoError(t, w.command.Wait())
}

func TestTheReceiverFollowsAWriterInAnotherProcess(t *testing.T) {
	dir := t.TempDir()
	f := newFixture(t, dir)
	f.config.PollInterval, f.config.Lateness = time.Millisecond, 100*time.Millisecond
	f.start()
	w := startWriter(t, dir)
	w.do("commits 200")
	w.do("PRAGMA journal_mode=WAL")
	rows := w.do("commits 200")
	require.Eventually(t, func() bool { return len(f.names()) >= rows }, time.Minute, 10*time.Millisecond)
	f.abort()
	for i, name := range f.names() {
		require.Equal(t, strconv.Itoa(i), name)
	}
	assert.Len(t, f.names(), rows)
}

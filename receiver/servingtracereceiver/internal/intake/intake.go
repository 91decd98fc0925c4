// Package intake sorts the files that a user hands over for one reading. It unpacks archives,
// and makes plain copies of the files that their readers cannot take as they are.
package intake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/discover"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/format"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/unpack"
)

// StandardInput is the path that stands for it.
const StandardInput = "-"

// maxDepth is how deep archives may lie within each other.
const maxDepth = 3

// Intake is what was found. Close it to remove its temporary files.
type Intake struct {
	Scratch unpack.Scratch
	// Paths lists the paths under which a search finds every file that Open opens.
	Paths []string
	// SpanFiles lists the files of format.Spans.
	SpanFiles []string
	// Inputs counts the files that go to a reader.
	Inputs int
	Others []Other
	// Lost lists the files that could not be read, or not to their end.
	Lost []Loss

	recordings map[string]recording
	// seen holds each file, and whether its path counts as having held something.
	seen         map[string]bool
	needsScratch bool
}

// Other is a file that is no input.
type Other struct {
	Path string
	// Kind is nil if it is not understood.
	Kind *format.Other
	// Named is whether the user gave this very path.
	Named bool
}

// Loss is a file with its fault.
type Loss struct {
	Path string
	Err  error
}

type recording struct {
	format *format.Format
	// copyOf is the file that it was made from, or empty.
	copyOf string
}

// origin says how a file was come upon.
type origin struct {
	named bool
	// allowance is that of the archive around it, and depth counts those archives.
	allowance *unpack.Allowance
	depth     int
}

// Add takes in the files at and below paths. It fails only if ctx is done.
func (in *Intake) Add(ctx context.Context, paths []string, stdin io.Reader) error {
	in.recordings, in.seen = map[string]recording{}, map[string]bool{}
	var streams []string
	for _, path := range paths {
		if isStream(path) {
			streams = append(streams, path)
		} else {
			in.Paths = append(in.Paths, path)
		}
	}
	in.addAll(ctx, in.Paths, origin{named: true})
	for _, path := range streams {
		in.addStream(ctx, path, stdin)
	}
	if in.needsScratch {
		in.Paths = append(in.Paths, in.Scratch.Root())
	}
	return context.Cause(ctx)
}

// Close removes the temporary files.
func (in *Intake) Close() error { return in.Scratch.Remove() }

// Open is follow.Settings.Open for the files under Paths.
func (in *Intake) Open(path string, options format.Options) (file source.File, isInput bool) {
	r, found := in.recordings[path]
	if !found {
		return nil, in.seen[path]
	}
	file = r.format.Open(path, options)
	if r.copyOf != "" {
		file = copiedFile{File: file, folder: filepath.Dir(path), originalFolder: filepath.Dir(r.copyOf)}
	}
	return file, true
}

// addAll leaves the paths that cannot be searched to the follower, which reports them.
func (in *Intake) addAll(ctx context.Context, paths []string, from origin) {
	var files []discover.Found
	// The search ends before anything is unpacked, since the temporary folder may lie under a path.
	discover.New(paths).Find(time.Now(), func(found discover.Found) { files = append(files, found) })
	mayBeNamed := from.named
	for _, found := range files {
		if _, seen := in.seen[found.Path]; !seen && found.Err == nil && ctx.Err() == nil {
			from.named = mayBeNamed && found.Named
			in.addFile(ctx, found.Path, from)
		}
	}
}

func (in *Intake) addFile(ctx context.Context, path string, from origin) {
	id, err := format.Identify(ctx, path, from.named)
	in.seen[path] = from.named || err != nil || id.IsArchive || id.Format != nil
	switch {
	case err != nil:
	case id.IsArchive:
		err = in.addArchive(ctx, path, from)
	case id.Format != nil:
		in.Inputs++
		err = in.addInput(ctx, path, id, from)
	default:
		in.Others = append(in.Others, Other{Path: path, Kind: id.Other, Named: from.named})
	}
	// A recorder deletes its oldest parts while others read.
	if err != nil && (from.named || !errors.Is(err, fs.ErrNotExist)) {
		in.lose(path, err)
	}
}

func (in *Intake) lose(path string, err error) {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Path == path {
		err = pathErr.Err
	}
	in.Lost = append(in.Lost, Loss{path, err})
}

func (in *Intake) addInput(ctx context.Context, path string, id format.Identity, from origin) error {
	switch {
	case id.Format == format.Spans:
		in.SpanFiles = append(in.SpanFiles, path)
	case id.Format == format.Recorder && (id.Compressed || !isAsRecorded(path)):
		return in.copyLines(ctx, path, from)
	case id.Format == format.Database && (id.Compressed || hasCompressedSideFile(path)):
		return in.copyDatabase(ctx, path, from)
	default:
		in.follow(path, recording{format: id.Format})
	}
	return nil
}

func (in *Intake) follow(path string, r recording) {
	in.recordings[path] = r
	root := in.Scratch.Root()
	in.needsScratch = in.needsScratch || (root != "" && strings.HasPrefix(path, root))
}

func (in *Intake) addArchive(ctx context.Context, path string, from origin) error {
	if from.depth == maxDepth {
		return fmt.Errorf("it lies within %d other archives; unpack those first", maxDepth)
	}
	archive, err := unpack.Open(ctx, path, from.allowance)
	if err != nil {
		return err
	}
	defer archive.Close()
	// A trace's rank can stand in the name of its folder, which an archive of the folder's content has instead.
	name := format.PlainName(path)
	folder, err := in.Scratch.Place(strings.TrimSuffix(name, filepath.Ext(name)), path)
	if err != nil {
		return err
	}
	err = unpack.Extraction{
		Scratch: &in.Scratch, Folder: folder, Needed: format.IsNeeded,
		Lost: func(name string, err error) { in.lose(path+"/"+name, err) },
	}.Extract(ctx, archive)
	if !errors.Is(err, unpack.ErrTooLarge) {
		in.addAll(ctx, []string{folder}, origin{allowance: archive.Allowance, depth: from.depth + 1})
	}
	return err
}

// isStream reports whether a path can be read only once, as a shell's <(...) can.
func isStream(path string) bool {
	info, err := os.Stat(path)
	return path == StandardInput || (err == nil && info.Mode()&fs.ModeNamedPipe != 0)
}

func (in *Intake) addStream(ctx context.Context, path string, stdin io.Reader) {
	// Opening and reading a pipe can block for ever, so they run apart from what waits for ctx.
	content, pipe := io.Pipe()
	defer content.Close()
	defer context.AfterFunc(ctx, func() { _ = content.Close() })()
	go func() { _ = pipe.CloseWithError(pour(pipe, path, stdin)) }()

	shown := path
	if path == StandardInput {
		shown = "standard input"
	}
	stored, err := in.Scratch.Place("input", shown)
	if err == nil {
		err = in.Scratch.Write(stored, content)
	}
	if err != nil {
		in.lose(shown, err)
		return
	}
	in.addFile(ctx, stored, origin{named: true})
}

func pour(into io.Writer, path string, stdin io.Reader) error {
	if path == StandardInput && stdin != nil {
		_, err := io.Copy(into, stdin)
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(into, file)
	return err
}

// Package discover lists the files under a set of paths, again and again, at a
// cost that does not grow with the number of old folders.
package discover

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	// A folder that changed this recently is looked at on every pass.
	activeFor = time.Minute
	// Of the others, this many are looked at on each pass, in turn.
	quietPerPass = 64
	// Modification times are coarse: a listing this close to one may have missed a change.
	timeGrain = 2 * time.Second
	// Some volumes keep no times for folders, so a listing is never trusted for longer than this.
	listAfter = 5 * time.Second
)

// Found is a file, or a path that could not be searched.
type Found struct {
	// Path has no symbolic links in it, unless Err is set.
	Path string
	// ListedAs is the path under which it was given or listed. It may be a link.
	ListedAs string
	// Named is whether the user gave this very path.
	Named bool
	Err   error
	// NotYet is whether Err says that a given path has never existed so far.
	NotYet bool
}

// Finder remembers the folders that it has listed.
type Finder struct {
	paths   []string
	folders []*folder
	known   map[string]bool
	// existed holds the given paths that were there at some pass.
	existed map[string]bool
	// expected holds the folders that the next pass lists whatever their times say.
	expected map[string]bool
	turn     int
}

type folder struct {
	path     string
	root     bool
	modified time.Time
	// changed is when modified was last seen to differ.
	changed time.Time
	listed  time.Time
	gone    bool
}

// New returns a finder for files and folders. Paths are literal, not patterns.
func New(paths []string) *Finder {
	return &Finder{paths: paths, known: map[string]bool{}, existed: map[string]bool{}, expected: map[string]bool{}}
}

// Expect has the next Find list a folder in which a new file must be seen at once.
func (f *Finder) Expect(folder string) { f.expected[folder] = true }

// Find visits every file the first time, and later those in folders that may have changed.
// It leaves out hidden files and folders below the given paths.
func (f *Finder) Find(now time.Time, visit func(Found)) {
	for _, path := range f.paths {
		f.enter(path, true, visit)
	}
	quietFrom := f.turn % max(len(f.folders), 1)
	count := len(f.folders)
	// Listing a folder appends the folders in it, so the length grows.
	for i := 0; i < len(f.folders); i++ {
		d := f.folders[i]
		isNew := i >= count
		isActive := d.root || f.expected[d.path] || now.Sub(d.changed) < activeFor
		if isNew || isActive || (i-quietFrom+count)%count < quietPerPass {
			f.list(d, now, visit)
		}
	}
	clear(f.expected)
	f.turn = quietFrom + quietPerPass
	kept := f.folders[:0]
	for _, d := range f.folders {
		if d.gone {
			delete(f.known, d.path)
		} else {
			kept = append(kept, d)
		}
	}
	f.folders = kept
}

func (f *Finder) enter(path string, named bool, visit func(Found)) {
	resolved, err := resolve(path)
	var info fs.FileInfo
	if err == nil {
		info, err = os.Stat(resolved)
	}
	if named && err == nil {
		f.existed[path] = true
	}
	switch {
	case err != nil:
		if isMissing := errors.Is(err, fs.ErrNotExist); named || !isMissing {
			visit(Found{Path: path, Named: named, Err: cause(err), NotYet: isMissing && !f.existed[path]})
		}
	case info.IsDir():
		if !f.known[resolved] {
			f.known[resolved] = true
			f.folders = append(f.folders, &folder{path: resolved, root: named})
		}
	case info.Mode().IsRegular():
		visit(Found{Path: resolved, ListedAs: path, Named: named})
	case named:
		visit(Found{Path: path, Named: true, Err: errors.New("it is neither a file nor a folder")})
	}
}

// Unmatched returns the given paths that exist and have none of the files under them.
func (f *Finder) Unmatched(files []string) (unmatched []string) {
	const separator = string(filepath.Separator)
	for _, path := range f.paths {
		root, err := resolve(path)
		prefix := strings.TrimSuffix(root, separator) + separator
		isUnder := func(file string) bool { return file == root || strings.HasPrefix(file, prefix) }
		if err == nil && !slices.ContainsFunc(files, isUnder) {
			unmatched = append(unmatched, path)
		}
	}
	return unmatched
}

func resolve(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

func (f *Finder) list(d *folder, now time.Time, visit func(Found)) {
	info, err := os.Stat(d.path)
	if err != nil || !info.IsDir() {
		d.gone = true
		return
	}
	if !info.ModTime().Equal(d.modified) {
		first := d.modified.IsZero()
		d.modified, d.changed = info.ModTime(), now
		if first && d.modified.Before(now) {
			d.changed = d.modified
		}
	} else if now.Sub(d.changed) > timeGrain && now.Sub(d.listed) < listAfter && !f.expected[d.path] {
		return
	}
	d.listed = now
	entries, err := os.ReadDir(d.path)
	if err != nil {
		d.modified = time.Time{} // Its permissions may be put right without changing it.
		visit(Found{Path: d.path, Err: cause(err)})
	}
	for _, entry := range entries {
		path := filepath.Join(d.path, entry.Name())
		switch {
		case strings.HasPrefix(entry.Name(), "."), entry.Name() == "lost+found", f.known[path]:
		case entry.Type().IsRegular():
			visit(Found{Path: path, ListedAs: path})
		default:
			f.enter(path, false, visit)
		}
	}
}

// cause drops the operation and the path, which the caller's message names itself.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

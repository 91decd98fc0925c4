// Package outfile writes a file whole or not at all, and never over a recording.
package outfile

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// File is an output that takes its name when it is committed.
type File struct {
	*bufio.Writer
	file *os.File
	// path is empty for a device or pipe, which is written directly.
	path   string
	inputs []string
}

// Create starts to write path. What is there stays until Commit.
// It refuses to replace one of inputs, or a recording.
func Create(path string, inputs []string) (*File, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("%s is a folder", path)
	case !info.Mode().IsRegular():
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		return &File{Writer: bufio.NewWriter(file), file: file}, err
	default:
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return nil, err
		}
	}
	if err := guard(path, info, inputs); err != nil {
		return nil, err
	}
	temporary := filepath.Join(filepath.Dir(path), ".servingtrace-"+rand.Text())
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot create %s: %w", path, pathErr.Err)
	}
	if info != nil {
		_ = file.Chmod(info.Mode().Perm()) // Best effort: some file systems have no modes.
	}
	return &File{Writer: bufio.NewWriterSize(file, 64<<10), file: file, path: path, inputs: inputs}, nil
}

// Commit gives the file its name.
func (f *File) Commit() error {
	err := f.close()
	if err == nil {
		err = f.rename()
	}
	if err != nil {
		f.Discard()
	}
	return err
}

// Replaces reports whether Commit would replace a file that holds something.
func (f *File) Replaces() bool {
	info, err := os.Stat(f.path)
	return err == nil && info.Size() > 0
}

// CommitBeside is like Commit, but adds a suffix to the file's name. It returns that name.
func (f *File) CommitBeside(suffix string) (string, error) {
	f.path += suffix
	existing, _ := os.Stat(f.path) // If it cannot be seen, renaming fails too.
	if err := guard(f.path, existing, f.inputs); err != nil {
		f.Discard()
		return f.path, err
	}
	return f.path, f.Commit()
}

func (f *File) close() error { return errors.Join(f.Flush(), f.file.Close()) }

func (f *File) rename() error {
	if f.path == "" {
		return nil
	}
	return os.Rename(f.file.Name(), f.path)
}

// Discard removes what was written. After Commit it does nothing.
func (f *File) Discard() {
	_ = f.file.Close()
	if f.path != "" {
		_ = os.Remove(f.file.Name())
	}
}

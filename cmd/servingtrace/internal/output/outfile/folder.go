package outfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Folder is a set of outputs that take their names together, once all are written.
type Folder struct {
	path   string
	inputs []string
	files  []*File
	// made lists the folders that did not exist, innermost first.
	made []string
}

// CreateFolder makes the folder if need be. No file in it will replace one of inputs.
func CreateFolder(path string, inputs []string) (*Folder, error) {
	f := &Folder{path: path, inputs: inputs}
	for dir := filepath.Clean(path); !slices.Contains(f.made, dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		f.made = append(f.made, dir)
	}
	if err := os.MkdirAll(path, 0o777); err != nil {
		f.Discard()
		return nil, err
	}
	return f, nil
}

// Create starts to write a file. The Folder commits or discards it.
func (f *Folder) Create(name string) (*File, error) {
	file, err := Create(filepath.Join(f.path, name), f.inputs)
	if err == nil {
		f.files = append(f.files, file)
	}
	return file, err
}

// Commit gives the files their names. If one could not be written, none is replaced.
func (f *Folder) Commit() error {
	for _, finish := range []func(*File) error{(*File).close, (*File).rename} {
		for _, file := range f.files {
			if err := finish(file); err != nil {
				f.Discard()
				return err
			}
		}
	}
	f.made = nil
	return nil
}

// Discard removes what was written, and the folders made for it. After Commit it does nothing.
func (f *Folder) Discard() {
	for _, file := range f.files {
		file.Discard()
	}
	for _, dir := range f.made {
		_ = os.Remove(dir) // It stays if someone else has put a file in it.
	}
}

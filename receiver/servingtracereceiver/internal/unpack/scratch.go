package unpack

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// maxScratch bounds everything that one reading writes.
const maxScratch = 32 << 30

// Scratch is a temporary folder that is made when first needed. It knows which of
// the user's paths each part of it stands for. The zero value is ready for use.
type Scratch struct {
	root    string
	written int64
	places  []place
}

type place struct{ path, standsFor string }

// Root returns the folder, or "" if there is none.
func (s *Scratch) Root() string { return s.root }

// Place returns a new path that ends in name, for a file or a folder that stands for the user's path.
func (s *Scratch) Place(name, standsFor string) (string, error) {
	if s.root == "" {
		root, err := os.MkdirTemp("", "servingtrace")
		if err != nil {
			return "", fmt.Errorf("making a temporary folder, for which TMPDIR names the place: %w", err)
		}
		s.root = root
		if resolved, err := filepath.EvalSymlinks(root); err == nil {
			s.root = resolved
		}
	}
	// A search leaves out hidden names.
	if name == "" || name[0] == '.' {
		name = "_" + name
	}
	path := filepath.Join(s.root, strconv.Itoa(len(s.places)), name)
	s.places = append(s.places, place{path, s.Shown(standsFor)})
	return path, nil
}

// Create makes a file at or below a path that Place gave.
func (s *Scratch) Create(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return os.Create(path)
}

// Write is like Create, and fills the file. After an error it holds what came before.
func (s *Scratch) Write(path string, content io.Reader) error {
	file, err := s.Create(path)
	if err != nil {
		return err
	}
	size, err := io.Copy(file, io.LimitReader(content, maxScratch-s.written))
	if s.written += size; s.written == maxScratch {
		err = errors.New("the unpacked files take more than 32 GiB; unpack them first")
	}
	return cmp.Or(err, file.Close())
}

// Shown returns a text with the user's own paths in place of the temporary ones.
func (s *Scratch) Shown(text string) string {
	if s.root == "" || !strings.Contains(text, s.root) {
		return text
	}
	for _, p := range slices.Backward(s.places) {
		text = strings.ReplaceAll(text, p.path, p.standsFor)
	}
	return text
}

// Remove deletes the folder.
func (s *Scratch) Remove() error { return os.RemoveAll(s.root) }

package plugin

import (
	"bytes"
	"crypto/rand"
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// Install writes the recorder of source into dir, which it creates if need be. It replaces the files of an earlier
// Install. If any other file is in the way, or one that was edited since, it changes nothing.
func Install(source fs.FS, dir string) error {
	d, err := newDistribution(source)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	own, err := ownFiles(root, d.info)
	if err != nil {
		return err
	}
	names, err := filesToWrite(root, d, own)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := replace(root, name, d.files[name]); err != nil {
			return err
		}
	}
	for name := range own {
		if _, needed := d.files[name]; !needed {
			if err := root.Remove(name); err != nil {
				return err
			}
			_ = root.Remove(path.Dir(name)) // It succeeds once the folder is empty.
		}
	}
	return nil
}

// ownFiles returns the files that are still as an earlier Install wrote them.
func ownFiles(root *os.Root, newInfo string) (map[string]bool, error) {
	infos, err := fs.Glob(root.FS(), packageName+"-*.dist-info")
	if err != nil {
		return nil, err
	}
	own := map[string]bool{}
	for _, info := range infos {
		if by, _ := root.ReadFile(info + "/INSTALLER"); string(by) != installer {
			if info == newInfo {
				continue // An interrupted install can lack the file. Each of its others is judged by its content.
			}
			return nil, inTheWay(root, info)
		}
		// Without a readable list, no file counts as ours.
		record, _ := root.ReadFile(info + "/RECORD")
		rows, _ := csv.NewReader(bytes.NewReader(record)).ReadAll()
		for _, row := range rows {
			name := row[0]
			content, err := root.ReadFile(name)
			if err == nil && (name == info+"/RECORD" || slices.Contains(row[1:], hash(content))) {
				own[name] = true
			}
		}
	}
	return own, nil
}

// filesToWrite puts RECORD last, so that an interrupted install still knows the files that it had yet to replace.
func filesToWrite(root *os.Root, d distribution, own map[string]bool) (names []string, err error) {
	record := d.info + "/RECORD"
	all := slices.DeleteFunc(slices.Sorted(maps.Keys(d.files)), func(name string) bool { return name == record })
	for _, name := range append(all, record) {
		content, err := root.ReadFile(name)
		switch {
		case err == nil && bytes.Equal(content, d.files[name]):
		case own[name] || isAbsent(root, name):
			names = append(names, name)
		case err != nil:
			return nil, fmt.Errorf("%s: %w", root.Name(), err)
		default:
			return nil, inTheWay(root, name)
		}
	}
	return names, nil
}

func isAbsent(root *os.Root, name string) bool {
	_, err := root.Lstat(name)
	return errors.Is(err, fs.ErrNotExist)
}

func inTheWay(root *os.Root, name string) error {
	return fmt.Errorf("%s was not written by servingtrace, or was edited since; remove it or choose another folder",
		filepath.Join(root.Name(), name))
}

// replace never leaves half a file for an engine to import.
func replace(root *os.Root, name string, content []byte) error {
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	temporary := ".servingtrace-" + rand.Text()
	defer func() { _ = root.Remove(temporary) }()
	if err := root.WriteFile(temporary, content, 0o644); err != nil {
		return err
	}
	return root.Rename(temporary, name)
}

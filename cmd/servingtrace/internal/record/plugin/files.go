// Package plugin writes the Python recorder into a folder, in the form in which pip would install it.
package plugin

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/pelletier/go-toml/v2"
)

const (
	packageName = "servingtrace_recorder"
	// installer is the content of INSTALLER, by which a later install knows its own files.
	installer = "servingtrace\n"
)

// project is what an engine's plugin loader needs of pyproject.toml.
type project struct {
	Name        string                       `toml:"name"`
	Version     string                       `toml:"version"`
	EntryPoints map[string]map[string]string `toml:"entry-points"`
}

// distribution is all that an install writes.
type distribution struct {
	// info is the name of the metadata's folder.
	info string
	// files holds each file's content by its path, with slashes.
	files map[string][]byte
}

func newDistribution(source fs.FS) (distribution, error) {
	text, err := fs.ReadFile(source, "pyproject.toml")
	if err != nil {
		return distribution{}, err
	}
	var document struct{ Project project }
	if err := toml.Unmarshal(text, &document); err != nil {
		return distribution{}, err
	}
	p := document.Project
	d := distribution{info: packageName + "-" + p.Version + ".dist-info", files: map[string][]byte{}}
	err = fs.WalkDir(source, packageName, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			d.files[name], err = fs.ReadFile(source, name)
		}
		return err
	})
	d.files[d.info+"/METADATA"] = fmt.Appendf(nil, "Metadata-Version: 2.1\nName: %s\nVersion: %s\n", p.Name, p.Version)
	d.files[d.info+"/entry_points.txt"] = p.entryPoints()
	d.files[d.info+"/INSTALLER"] = []byte(installer)
	d.files[d.info+"/RECORD"] = d.record()
	return d, err
}

func (p project) entryPoints() (text []byte) {
	for _, group := range slices.Sorted(maps.Keys(p.EntryPoints)) {
		text = fmt.Appendf(text, "[%s]\n", group)
		for _, name := range slices.Sorted(maps.Keys(p.EntryPoints[group])) {
			text = fmt.Appendf(text, "%s = %s\n", name, p.EntryPoints[group][name])
		}
	}
	return text
}

// record lists the files with their hashes, and itself without one.
func (d distribution) record() (text []byte) {
	for _, name := range slices.Sorted(maps.Keys(d.files)) {
		text = fmt.Appendf(text, "%s,%s,%d\n", name, hash(d.files[name]), len(d.files[name]))
	}
	return fmt.Appendf(text, "%s/RECORD,,\n", d.info)
}

func hash(content []byte) string {
	sum := sha256.Sum256(content)
	return "sha256=" + base64.RawURLEncoding.EncodeToString(sum[:])
}

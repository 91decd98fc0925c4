package launch

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/output/outfile"
)

const (
	// progressName holds the results of a run that is not over. They become resultsName when it is.
	progressName = "progress.json"
	resultsName  = "results.json"
)

// Trials is a folder with each server's log and result, from which an interrupted run goes on.
type Trials[Result any] struct {
	folder  string
	results map[string]Result
}

// Key names a trial after everything that its result depends on, which must be fit for JSON.
func Key(conditions ...any) (string, error) {
	hash := sha256.New()
	err := json.NewEncoder(hash).Encode(conditions)
	return fmt.Sprintf("%.6x", hash.Sum(nil)), err
}

// OpenTrials makes the folder if need be, and reads the results of an unfinished run.
func OpenTrials[Result any](folder string) (*Trials[Result], error) {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return nil, err
	}
	t := &Trials[Result]{folder: folder, results: map[string]Result{}}
	text, err := os.ReadFile(t.path(progressName))
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, err
	case json.Unmarshal(text, &t.results) != nil || t.results == nil:
		return nil, fmt.Errorf("%s is damaged, or another program's: move it away to begin anew", t.path(progressName))
	}
	return t, nil
}

// LogPath returns the file for a trial's server to write to.
func (t *Trials[Result]) LogPath(key string) string { return t.path(key + ".log") }

// Saved returns a trial's result, if an unfinished run has it.
func (t *Trials[Result]) Saved(key string) (Result, bool) {
	result, found := t.results[key]
	return result, found
}

// Save writes a result at once.
func (t *Trials[Result]) Save(key string, result Result) error {
	t.results[key] = result
	file, err := outfile.Create(t.path(progressName), nil)
	if err != nil {
		return err
	}
	defer file.Discard()
	if err := json.NewEncoder(file).Encode(t.results); err != nil {
		return err
	}
	return file.Commit()
}

// Finish ends the run, so that the next one measures anew: the server may have changed by then.
func (t *Trials[Result]) Finish() error {
	return os.Rename(t.path(progressName), t.path(resultsName))
}

func (t *Trials[Result]) path(name string) string { return filepath.Join(t.folder, name) }

package state

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension/xextension/storage"
)

// stateFile is the path of the bbolt file in which the file_storage extension keeps a component's state.
//
// It must be checked before the extension opens it. Bbolt then walks the file on a goroutine
// of its own, where damage is a panic or a memory fault that nobody can recover from.
type stateFile string

// maxFailedOpens is how many starts in a row may die while opening a file. One or two may have been killed.
const maxFailedOpens = 3

var unsafeInFileName = regexp.MustCompile(`[^a-zA-Z0-9._-]`)

// stateFileOf returns "" for any other kind of extension. The extension has no method
// that tells where its files are, so a test holds this against the real one.
func stateFileOf(extension storage.Extension, kind component.Kind, owner component.ID) stateFile {
	value := reflect.ValueOf(extension)
	for _, field := range []string{"cfg", "Directory"} {
		if value = reflect.Indirect(value); value.Kind() != reflect.Struct {
			return ""
		}
		value = value.FieldByName(field)
	}
	if value.Kind() != reflect.String {
		return ""
	}
	name := fmt.Sprintf("%s_%s_%s", strings.ToLower(kind.String()), owner.Type(), owner.Name())
	name = unsafeInFileName.ReplaceAllStringFunc(name, func(character string) string {
		return fmt.Sprintf("~%04X", []rune(character)[0])
	})
	return stateFile(filepath.Join(value.String(), name))
}

// attempts is a file beside it with one byte for each start that has not come back from opening it.
// It ends a crash loop over damage that check cannot survive either. It can also hold processorLost.
func (f stateFile) attempts() string {
	return filepath.Join(filepath.Dir(string(f)), ".opening-"+filepath.Base(string(f)))
}

// beginOpening returns an error that wraps ErrDamaged if the file must not be opened.
func (f stateFile) beginOpening() error {
	failed, _ := os.ReadFile(f.attempts()) // There is none unless a start died.
	if string(failed) == processorLost {
		return Damaged("the processor's state was set aside, and the requests that it held are to be read again")
	}
	if len(failed) >= maxFailedOpens {
		return Damaged(fmt.Sprintf("the last %d starts ended while reading it", len(failed)))
	}
	_ = os.WriteFile(f.attempts(), append(failed, '.'), 0o600) // A full disk must not stop the start.
	return recovering(f.check)
}

func (f stateFile) endOpening() { _ = os.Remove(f.attempts()) }

// processorLost tells a receiver that its cursors have moved past rows of which nothing is left.
const processorLost = "processor lost"

// rewindReceivers makes the receivers beside a processor's file start afresh too. A collector starts them after its processors.
func (f stateFile) rewindReceivers(of component.Type) error {
	folder := filepath.Dir(string(f))
	files, err := os.ReadDir(folder)
	for _, file := range files {
		if strings.HasPrefix(file.Name(), "receiver_"+of.String()+"_") {
			receiver := stateFile(filepath.Join(folder, file.Name()))
			err = errors.Join(err, os.WriteFile(receiver.attempts(), []byte(processorLost), 0o600))
		}
	}
	return err
}

// setAside renames the file, and returns its new path. Only the last damaged
// one is kept, so that they fill no disk. That of a later version is never replaced.
func (f stateFile) setAside(cause error) (string, error) {
	suffix := "damaged"
	if errors.Is(cause, ErrNewer) {
		suffix = "newer-" + time.Now().UTC().Format("20060102T150405.000")
	}
	path := filepath.Join(filepath.Dir(string(f)), suffix+"-"+filepath.Base(string(f)))
	return path, os.Rename(string(f), path)
}

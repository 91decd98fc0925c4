// Package record sets up the recording of one command, without installing anything.
package record

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/record/plugin"
	"github.com/servingtrace/servingtrace/recorder"
)

// FolderVariable tells the recorder where to write.
const FolderVariable = "SERVINGTRACE_RECORD_DIR"

// Session is the folders of one recorded command.
type Session struct {
	// Folder takes the recording, and holds no other.
	Folder string
	// scratch holds the recorder.
	scratch string
}

// NewSession makes a new folder for the recording in parent or, if that is empty, among the temporary files.
func NewSession(parent string) (*Session, error) {
	scratch, err := newFolder("", "servingtrace-recorder-")
	if err != nil {
		return nil, err
	}
	s := &Session{scratch: scratch}
	if err = plugin.Install(recorder.Source, scratch); err == nil {
		s.Folder, err = newRecordingFolder(parent)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(scratch))
	}
	return s, nil
}

func newRecordingFolder(parent string) (string, error) {
	if parent == "" {
		return newFolder("", "servingtrace-recording-")
	}
	const mode = 0o750 // As the recorder's own folders: a collector in the group can read them.
	if err := os.MkdirAll(parent, mode); err != nil {
		return "", err
	}
	folder, err := newFolder(parent, time.Now().UTC().Format("20060102T150405Z-"))
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(folder); err == nil {
		// The setgid bit gives the files the parent's group. Some volumes have no modes.
		_ = os.Chmod(folder, info.Mode()&os.ModeSetgid|mode)
	}
	return folder, nil
}

// newFolder returns an absolute path, since the command may change its directory.
func newFolder(parent, prefix string) (string, error) {
	folder, err := os.MkdirTemp(parent, prefix)
	if err != nil {
		return "", err
	}
	return filepath.Abs(folder)
}

// Environment returns this process's variables, with those that switch the recorder on.
func (s *Session) Environment() []string {
	pythonPath := s.scratch
	if others := os.Getenv("PYTHONPATH"); others != "" { // An empty entry would stand for the current directory.
		pythonPath += string(os.PathListSeparator) + others
	}
	variables := append(os.Environ(),
		"PYTHONPATH="+pythonPath, FolderVariable+"="+s.Folder, "SERVINGTRACE_RECORD_LOADED="+s.loadedMark())
	if allowed, isLimited := os.LookupEnv("VLLM_PLUGINS"); isLimited {
		variables = append(variables, "VLLM_PLUGINS="+allowed+",servingtrace")
	}
	if allowed := os.Getenv("SGLANG_PLUGINS"); allowed != "" { // To SGLang, an empty list allows all.
		variables = append(variables, "SGLANG_PLUGINS="+allowed+",servingtrace")
	}
	return variables
}

// loadedMark is the file that the recorder creates when an engine loads it.
func (s *Session) loadedMark() string { return filepath.Join(s.scratch, "loaded") }

// IsEmpty reports whether the recorder has written nothing.
func (s *Session) IsEmpty() bool {
	entries, err := os.ReadDir(s.Folder)
	return err == nil && len(entries) == 0
}

// WhyEmpty explains an empty recording of a command that ended with the given status.
func (s *Session) WhyEmpty(status int) error {
	_, err := os.Stat(s.loadedMark())
	wasLoaded := err == nil
	var why string
	switch {
	case !wasLoaded && status != 0:
		why = fmt.Sprintf("the command ended with status %d before an engine loaded the recorder", status)
	case !wasLoaded:
		why = "no engine loaded the recorder.\n" +
			"The command must start the engine itself, not call a server or leave one in the background.\n" +
			"It must also pass PYTHONPATH on, which docker, ssh, sudo and python -I do not: " +
			"for those, see servingtrace recorder install --help"
	default:
		why = "the engine loaded the recorder, but ran no request that it could see.\n" +
			"If requests ran, look for the recorder's warning in the engine's log. " +
			"vLLM's V0 engine and older versions of SGLang are not recorded"
	}
	return errors.New("nothing was recorded: " + why)
}

// Close removes the recorder, and the recording unless that is to be kept.
func (s *Session) Close(keep bool) error {
	if keep {
		return os.RemoveAll(s.scratch)
	}
	return errors.Join(os.RemoveAll(s.scratch), os.RemoveAll(s.Folder))
}

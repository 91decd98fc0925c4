package recorder

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

const (
	format = "servingtrace-recorder"
	// version rises only when a field changes its meaning. Every earlier one must stay readable.
	version = 2
)

// header is a file's first line.
type header struct {
	Time              int64 `json:"t"`
	Format            string
	Version           int
	Engine, Run, Host string
	PID, Stream       int64
	Rank              json.Number
	// Lost is whether the recorder dropped lines before this file.
	Lost bool

	EngineVersion string `json:"engine_version"`
	Settings      settings
}

// settings is the engine's settings as `flag=value`, sorted and apart by spaces.
type settings string

// maxSettingsSize bounds what every batch of spans carries.
const maxSettingsSize = 4 << 10

// UnmarshalJSON leaves out a setting that does not fit that form.
func (s *settings) UnmarshalJSON(text []byte) error {
	var values map[string]json.RawMessage
	err := json.Unmarshal(text, &values)
	var pairs []string
	size := 0
	for _, flag := range slices.Sorted(maps.Keys(values)) {
		pair := flag + "=" + strings.Trim(string(values[flag]), `"`)
		if settingForm.MatchString(pair) && size+len(pair) < maxSettingsSize {
			pairs = append(pairs, pair)
			size += len(pair) + 1
		}
	}
	*s = settings(strings.Join(pairs, " "))
	return err
}

var settingForm = regexp.MustCompile(`^[\w.-]+=[\w.+-]+$`)

func (h *header) isComplete() bool {
	namesFormat := h.Format == format && h.Version >= 1
	namesWriter := h.Run != "" && h.Host != "" && h.PID > 0 && h.Stream > 0
	return namesFormat && namesWriter
}

// parseHeader is told whether the file's name is one that only the recorder gives.
func parseHeader(text []byte, certain bool) (h header, err error) {
	err = json.Unmarshal(text, &h)
	switch {
	case h.Format != format && !certain:
		return h, fmt.Errorf("%w: its first line is not the recorder's header", source.ErrForeign)
	case h.Version > version:
		return h, fmt.Errorf("version %d of the recorder's format is %w; upgrade servingtrace", h.Version, source.ErrUnsupported)
	case err != nil:
		return h, fmt.Errorf("its header is damaged: %w", err)
	case !h.isComplete() || timeOf(text) == 0:
		return h, errors.New("its header is missing or incomplete")
	case engine.Named(h.Engine) == nil:
		return h, fmt.Errorf("it was recorded by %q, which is %w", h.Engine, source.ErrUnsupported)
	}
	return h, nil
}

// setup is empty for a file that has no settings, such as a front end's.
func (h *header) setup() source.Setup {
	if h.Settings == "" {
		return source.Setup{}
	}
	return source.Setup{Version: event.ShortText(h.EngineVersion), Settings: string(h.Settings)}
}

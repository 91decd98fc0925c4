package engine

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Policy is the way in which a scheduler chooses a batch. Package simulate has a model of each.
type Policy uint8

const (
	// RunningFirst gives every running request its tokens, and fills the rest of the step from the queue.
	RunningFirst Policy = iota
	// PrefillFirst runs a step of whole prompts whenever one waits, and otherwise decodes its requests in turn.
	// With Chunking it mixes the two, as RunningFirst does.
	PrefillFirst
)

// Knob is what a setting does, whatever an engine calls it.
type Knob uint8

// The knobs. A switch is 0 or 1.
const (
	// BatchLimit limits the requests in a step, and PrefillBatchLimit those in a step of whole prompts.
	BatchLimit Knob = iota
	PrefillBatchLimit
	// TokenBudget limits the tokens in a step, and ChunkLimit those of one request, unless it is 0.
	TokenBudget
	ChunkLimit
	// Chunking lets a prompt be spread over several steps.
	Chunking
	// Blocks is the size of the KV cache, in blocks of BlockSize tokens.
	Blocks
	BlockSize
	PrefixCaching
	Async
	// WholePromptFits admits a request only if the KV cache has room for its whole prompt.
	WholePromptFits
	// SwapLimit is how many requests a pass may preempt by moving their blocks to the host.
	SwapLimit

	knobs
)

// Values holds a value for each Knob.
type Values [knobs]int

// Setting is one of an engine's options.
type Setting struct {
	// Name is the engine's flag without its dashes, or its key in a config file.
	Name     string
	Knob     Knob
	IsSwitch bool
	// Default is assumed where a recording does not show the value.
	Default     int
	Least, Most int
}

// Scheduling says how an engine schedules, for predicting other settings.
type Scheduling struct {
	Policy   Policy
	Settings []Setting
	// Tuned lists the knobs that are worth a search, and safe to change on any server.
	Tuned []Knob
	// UsesFlags is whether settings are given on the command line, and not in a config file.
	UsesFlags bool
	// Inert names the settings that may be stated, and change nothing in a replay.
	Inert []string
	// ReservedBlocks of the KV cache never hold a request.
	ReservedBlocks int
	// RevisedIn is the major and minor version from which WholePromptFits is on by default, and an
	// asynchronous scheduler runs no surplus step. It is nil if there is none.
	RevisedIn []int
	// LargestGraph returns the tokens of the largest step that runs as a captured graph. It may be nil.
	LargestGraph func(Values) int
}

// largestSetting keeps sums and products of settings far from overflowing.
const largestSetting = 1 << 30

func count(name string, knob Knob, least, byDefault int) Setting {
	return Setting{Name: name, Knob: knob, Default: byDefault, Least: least, Most: largestSetting}
}

func blockSize(name string, byDefault int) Setting {
	return Setting{Name: name, Knob: BlockSize, Default: byDefault, Least: 1, Most: 1 << 16}
}

func onOff(name string, knob Knob, byDefault int) Setting {
	return Setting{Name: name, Knob: knob, IsSwitch: true, Default: byDefault, Most: 1}
}

// Named returns the setting with a name, or an error that lists the names.
func (s *Scheduling) Named(name string) (Setting, error) {
	var names []string
	for _, setting := range s.Settings {
		if setting.Name == name {
			return setting, nil
		}
		names = append(names, setting.Name)
	}
	return Setting{}, fmt.Errorf("unknown setting %q; a replay knows %s", name, strings.Join(names, ", "))
}

// Of returns the setting that turns a knob, if the engine has one.
func (s *Scheduling) Of(knob Knob) (Setting, bool) {
	i := slices.IndexFunc(s.Settings, func(setting Setting) bool { return setting.Knob == knob })
	if i < 0 {
		return Setting{}, false
	}
	return s.Settings[i], true
}

// IsRevised reports whether a version, such as 0.19.1rc1, is RevisedIn or later.
func (s *Scheduling) IsRevised(version string) bool {
	var major, minor int
	_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
	return err == nil && s.RevisedIn != nil && slices.Compare([]int{major, minor}, s.RevisedIn) >= 0
}

// Option returns a setting as the engine takes it: one argument, or one line of its config.
func (s *Scheduling) Option(setting Setting, value int) string {
	switch {
	case !s.UsesFlags:
		return fmt.Sprintf("%q: %v", setting.Name, setting.Typed(value))
	case !setting.IsSwitch:
		return fmt.Sprintf("--%s=%d", setting.Name, value)
	case value == 0:
		return "--no-" + setting.Name
	}
	return "--" + setting.Name
}

// Parse reads a value, and checks that the setting can have it.
func (s Setting) Parse(text string) (int, error) {
	if s.IsSwitch {
		on, err := strconv.ParseBool(text)
		if err != nil {
			return 0, fmt.Errorf("%s must be true or false, not %q", s.Name, text)
		}
		if on {
			return 1, nil
		}
		return 0, nil
	}
	value, err := strconv.Atoi(text)
	if err != nil || value < s.Least || value > s.Most {
		return 0, fmt.Errorf("%s must be a whole number from %d to %d, not %q", s.Name, s.Least, s.Most, text)
	}
	return value, nil
}

// Typed returns a switch's value as a bool, and any other as it is.
func (s Setting) Typed(value int) any {
	if s.IsSwitch {
		return value != 0
	}
	return value
}

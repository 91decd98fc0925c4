package engine

import (
	"fmt"
	"math"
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
	// Reserving runs a step of chunks whenever the KV cache has room for a waiting prompt and for a
	// share of all output that is still allowed. Otherwise it decodes all its requests.
	Reserving
)

// Knob is what a setting does, whatever an engine calls it.
type Knob uint8

// The knobs. A switch is 0 or 1.
const (
	// BatchLimit limits the requests in a step, and PrefillBatchLimit those that prefill in one, unless it is 0.
	BatchLimit Knob = iota
	PrefillBatchLimit
	// TokenBudget limits the tokens in a step, and ChunkLimit those of one request, unless it is below 1.
	TokenBudget
	ChunkLimit
	// PromptBudget closes a step to further prompts once it has so many tokens. It cuts none.
	PromptBudget
	// Chunking lets a prompt be spread over several steps.
	Chunking
	// Mixing lets requests decode in a step that prefills, where Chunking does not settle that.
	Mixing
	// Blocks is the size of the KV cache, in blocks of BlockSize tokens unless Scheduling.CacheInTokens.
	Blocks
	BlockSize
	PrefixCaching
	Async
	// WholePromptFits admits a request only if the KV cache has room for its whole prompt.
	WholePromptFits
	// SwapLimit is how many requests a pass may preempt by moving their blocks to the host.
	SwapLimit
	// Caution scales the share of the allowed output for which room is kept.
	Caution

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
	// Disables is whether the switch turns its knob off. Default is still the knob's value.
	Disables bool
	// InHundredths is whether the setting is a fraction, of which the knob holds a hundred times.
	InHundredths bool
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
	// NegatesFlags is whether each switch has a second flag that begins with --no-.
	NegatesFlags bool
	// Inert names the settings that may be stated, and change nothing in a replay.
	Inert []string
	// Unmodelled lists the stated settings that rule a prediction out, and Ignored those that only make it less sure.
	Unmodelled, Ignored []Unmodelled
	// CacheInTokens is whether the knob Blocks counts tokens.
	CacheInTokens bool
	// DealsInTurn is whether data-parallel ranks get requests in turn, and not by their load.
	DealsInTurn bool
	// ReservedBlocks of the KV cache never hold a request.
	ReservedBlocks int
	// RevisedIn is the major and minor version from which WholePromptFits is on by default, and an
	// asynchronous scheduler runs no surplus step. It is nil if there is none.
	RevisedIn []int
	// LargestGraph returns the tokens of the largest step that runs as a captured graph. It may be nil.
	LargestGraph func(Values) int
}

// Unmodelled is a setting for which there is a model only at its Usual value.
type Unmodelled struct {
	Name, Usual string
	// Does says what the server does with another value.
	Does string
}

// IsIn reports whether stated settings, by name, have it at another value than Usual.
func (u Unmodelled) IsIn(stated map[string]string) bool {
	return stated[u.Name] != "" && stated[u.Name] != u.Usual
}

const (
	runsPipeline = "runs a pipeline of stages"
	sortsQueue   = "does not take its queue in order of arrival"
)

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

func disables(name string, knob Knob) Setting {
	return Setting{Name: name, Knob: knob, IsSwitch: true, Disables: true, Default: 1, Most: 1}
}

// PerBlock returns by how much the knob Blocks rises with each block.
func (s *Scheduling) PerBlock(v *Values) int {
	if s.CacheInTokens {
		return v[BlockSize]
	}
	return 1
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
// A switch that is off and has no flag for that gives words that say so.
func (s *Scheduling) Option(setting Setting, value int) string {
	switch {
	case !s.UsesFlags:
		return fmt.Sprintf("%q: %v", setting.Name, setting.Typed(value))
	case !setting.IsSwitch:
		return fmt.Sprintf("--%s=%v", setting.Name, setting.Typed(value))
	case setting.Typed(value) == true:
		return "--" + setting.Name
	case s.NegatesFlags:
		return "--no-" + setting.Name
	}
	return "without --" + setting.Name
}

// Parse reads a value, and checks that the setting can have it.
func (s Setting) Parse(text string) (int, error) {
	if s.IsSwitch {
		on, err := strconv.ParseBool(text)
		if err != nil {
			return 0, fmt.Errorf("%s must be true or false, not %q", s.Name, text)
		}
		if on != s.Disables {
			return 1, nil
		}
		return 0, nil
	}
	if s.InHundredths {
		fraction, err := strconv.ParseFloat(text, 64)
		if value := math.Round(100 * fraction); err == nil && value >= float64(s.Least) && value <= float64(s.Most) {
			return int(value), nil
		}
		return 0, fmt.Errorf("%s must be a number from %v to %v, not %q", s.Name, s.Typed(s.Least), s.Typed(s.Most), text)
	}
	value, err := strconv.Atoi(text)
	if err != nil || value < s.Least || value > s.Most {
		return 0, fmt.Errorf("%s must be a whole number from %d to %d, not %q", s.Name, s.Least, s.Most, text)
	}
	return value, nil
}

// Typed returns a knob's value as the setting has it: a bool, a float64 or an int.
func (s Setting) Typed(value int) any {
	switch {
	case s.IsSwitch:
		return (value != 0) != s.Disables
	case s.InHundredths:
		return float64(value) / 100
	}
	return value
}

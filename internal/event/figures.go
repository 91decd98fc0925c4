package event

// Figure names a number that an event may carry.
type Figure uint8

// The values are stored in processor state: add new figures at the end.
const (
	// InputTokens is the length of the prompt.
	InputTokens Figure = iota
	// OutputTokens is the exact number of tokens generated.
	OutputTokens
	// MinOutputTokens is the least that was generated.
	MinOutputTokens
	// Waiting is the length of the engine's queue.
	Waiting
	// Running is the number of requests that the engine has admitted.
	Running
	// CacheUsage is the part of the KV cache in use, from 0 to 1.
	CacheUsage
	// FreeBlocks is the number of unused KV cache blocks.
	FreeBlocks
	// Swapped is the number of requests whose KV cache was moved to the host.
	Swapped
	// BatchRequests and the next three are the shape of a step whose members are not known.
	BatchRequests
	BatchTokens
	BatchPrefillTokens
	BatchContext
	// PhaseInferred is present if what such a step counts as decode may be prefill work.
	PhaseInferred
	// BegunAfter and DoneAfter bound a step's execution, in nanoseconds from the
	// event. The next four do so for its scheduling pass and a sampling call of its own.
	BegunAfter
	DoneAfter
	ScheduleBegunAfter
	ScheduleDoneAfter
	SampleBegunAfter
	SampleDoneAfter
)

// Reading is the value of one figure.
type Reading struct {
	Figure Figure
	Value  float64
}

// Figures holds the figures that are known. An absent one is unknown, not zero.
type Figures []Reading

// Get returns a figure and whether it is known.
func (f Figures) Get(figure Figure) (float64, bool) {
	for _, r := range f {
		if r.Figure == figure {
			return r.Value, true
		}
	}
	return 0, false
}

// Set records a figure.
func (f *Figures) Set(figure Figure, value float64) {
	for i, r := range *f {
		if r.Figure == figure {
			(*f)[i].Value = value
			return
		}
	}
	*f = append(*f, Reading{figure, value})
}

// SetCount records a count, unless it is Unknown.
func (f *Figures) SetCount(figure Figure, count int64) {
	if count != Unknown {
		f.Set(figure, float64(count))
	}
}

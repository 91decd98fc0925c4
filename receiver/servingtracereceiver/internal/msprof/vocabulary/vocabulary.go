// Package vocabulary turns each engine's rows into engine-neutral events.
// An engine is one file here, and one entry in the table below.
package vocabulary

import (
	"errors"
	"slices"
	"time"

	"github.com/go-faster/jx"

	"github.com/servingtrace/servingtrace/internal/account"
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof/row"
)

// shortestPause is about the least time for which the profiler can be switched off. It
// notices a change of its config file by the modification time, in whole seconds.
const shortestPause = 900 * time.Millisecond

// vocabulary is how one engine uses the profiler's rows.
type vocabulary struct {
	// engine is a name from the table of engines, or the words with which a file is refused.
	engine string
	// recognizes reports whether only this engine writes such a row.
	recognizes func(*row.Row) bool
	// translate is nil for an engine that is recognized only to be refused.
	translate func(*Translator, *row.Row) error
	traits    event.Traits
	// unreadable gives the event that a broken row of each name still shows. It is nil where mayBeOutput says that.
	unreadable map[string]event.Kind
}

// vocabularies are tried in this order.
var vocabularies = []vocabulary{sglang, oldMindIE, vllm, mindie}

// Detect returns the engine that wrote a row, or "" if several could have.
func Detect(r *row.Row) string {
	for _, v := range vocabularies {
		if v.recognizes(r) {
			return v.engine
		}
	}
	return ""
}

// Supports reports whether the rows of a detected engine can be translated.
func Supports(engine string) bool {
	return find(engine).translate != nil
}

// Traits says how the profiler records a supported engine.
func Traits(engine string) event.Traits {
	return find(engine).traits
}

func find(engine string) vocabulary {
	for _, v := range vocabularies {
		if v.engine == engine {
			return v
		}
	}
	return vocabulary{}
}

// mayBeOutput lists the rows that may tell of a request's output.
var mayBeOutput = []string{"", "httpRes", "detokenize", "DecodeEnd", "sendResponse"}

// Translator translates one engine's rows. The events of a row depend on that
// row alone, so it does not matter where a read starts.
type Translator struct {
	vocabulary vocabulary
	Options
	events     []event.Event
	doubts     []account.Entry
	lists      listParser
	stageNames map[string]string
}

// Options is what a translator knows besides the rows.
type Options struct {
	// SpanAttributes lists the attributes that a custom span keeps.
	SpanAttributes []string
	// SpansHosts is whether the instance was joined by name.
	SpansHosts bool
	// CacheBlocks is the size of the KV cache, if the file's Meta table gives it.
	CacheBlocks float64
}

// New returns a translator for a supported engine.
func New(engineName string, options Options) *Translator {
	return &Translator{vocabulary: find(engineName), Options: options, stageNames: map[string]string{}}
}

// Translate returns a row's events, which are valid until the next call.
func (t *Translator) Translate(r *row.Row) ([]event.Event, error) {
	t.events, t.doubts = t.events[:0], t.doubts[:0]
	if err := t.vocabulary.translate(t, r); err != nil {
		return nil, err
	}
	t.noteImpossible(t.events, r)
	return t.events, nil
}

// Unreadable returns what a row that cannot be read still shows by its name and its end.
func (t *Translator) Unreadable(r *row.Row, end int64) []event.Event {
	kind, shows := t.vocabulary.unreadable[string(r.Name)]
	if t.vocabulary.unreadable == nil {
		kind, shows = event.OutputLost, slices.Contains(mayBeOutput, string(r.Name)) && !isAboutExperts(r)
	}
	if !shows {
		return nil
	}
	e := event.Event{Kind: kind, Start: end, End: end}
	if kind == event.Collected && r.Start > 0 {
		e.Start = min(r.Start, end)
	}
	return []event.Event{e}
}

func (t *Translator) add(kind event.Kind, r *row.Row) *event.Event {
	t.events = append(t.events, event.Event{Kind: kind, Start: r.Start, End: r.End})
	return &t.events[len(t.events)-1]
}

// addRequest adds an event about the one request that the row names.
func (t *Translator) addRequest(kind event.Kind, r *row.Row) (*event.Event, error) {
	id, ok := r.Bytes("rid")
	if !ok {
		return nil, errors.New("it names no request")
	}
	e := t.add(kind, r)
	e.Name = event.ShortText(id)
	return e, nil
}

// addList adds an event about the requests that the row lists, if there are any.
func (t *Translator) addList(kind event.Kind, r *row.Row) (*event.Event, error) {
	members, err := t.lists.parse(r.Raw("rid"))
	if err != nil || members == nil {
		return &event.Event{}, err
	}
	e := t.add(kind, r)
	e.Members = members
	return e, nil
}

// changed returns a list with the same members, each changed by a function.
func (t *Translator) changed(list *event.Members, change func(*event.Member)) *event.Members {
	t.lists.builder.Begin()
	var member event.Member // Outside the loop, so that it is allocated once.
	for member = range list.All() {
		change(&member)
		t.lists.builder.Add(member)
	}
	return t.lists.builder.End()
}

// addStage adds a span by name and time. One that lost its start is left out.
func (t *Translator) addStage(role event.Role, r *row.Row) *event.Event {
	if r.Start == 0 || len(r.Name) == 0 || len(r.Name) > maxAttributeSize {
		return &event.Event{}
	}
	name, ok := t.stageNames[string(r.Name)]
	if !ok {
		name = event.ValidText(r.Name)
		t.stageNames[string(r.Name)] = name
	}
	e := t.add(event.Stage, r)
	e.Name, e.Role, e.Thread = name, role, r.Thread
	return e
}

// addCustom adds a span that no vocabulary knows. Its fields may hold prompts,
// so only those that the configuration lists pass.
func (t *Translator) addCustom(r *row.Row) {
	if r.Start == r.End {
		return
	}
	e := t.addStage(event.Anywhere, r)
	var attributes []event.Attribute
	for _, key := range t.SpanAttributes {
		value := []byte(r.Raw(key))
		if r.Raw(key).Type() == jx.String {
			value, _ = r.Bytes(key)
		}
		if value != nil {
			attributes = append(attributes, event.Attribute{Key: key, Value: event.ValidText(value[:min(len(value), maxAttributeSize)])})
		}
	}
	if attributes != nil {
		e.Details = &event.Details{Attributes: attributes}
	}
}

const maxAttributeSize = 1024

// copyValue copies a numeric field, if the row has it.
func copyValue(e *event.Event, id measure.ID, r *row.Row, key string) {
	if value, ok := r.Number(key); ok {
		e.Values.Set(id, value)
	}
}

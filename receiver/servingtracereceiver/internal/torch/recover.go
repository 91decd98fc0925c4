package torch

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// recoveryChunk is how much is searched at a time for the end of a broken value.
const recoveryChunk = 4 << 10

const (
	simpleField = `\s*"\w+"\s*:\s*(?:"(?:[^"\\]|\\.)*"|[-+.\w]+|\{[^{}]*\})\s*,`
	// A broken string may itself hold objects. Only an event has a phase.
	eventStart = `\}\s*,\s*(\{(?:` + simpleField + `)*\s*"ph"\s*:)`
	headerKey  = `("(?:traceEvents|baseTimeNanoseconds|deviceProperties|distributedInfo|host_name)"\s*:)`
)

var (
	nextEvent      = regexp.MustCompile(eventStart)
	nextEventOrKey = regexp.MustCompile(eventStart + `|` + headerKey)
	endOfEvents    = regexp.MustCompile(`\}\s*(\])\s*(?:,\s*"\w+"\s*:|\}?\s*$)`)
)

// broken is a syntax error after which reading can go on. Kineto does not escape all of its strings.
type broken struct {
	syntax *jsontext.SyntacticError
	// inEvent is false for a value of the header.
	inEvent bool
}

func (b *broken) Error() string { return b.syntax.Error() }

// classify tells an error that costs one value from one that ends the file.
func classify(err error, inEvent bool) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok, errors.Is(err, io.ErrUnexpectedEOF):
		return err
	case strings.Count(string(syntax.JSONPointer), "/") >= maxDepth-1:
		return errDeep
	}
	return &broken{syntax, inEvent}
}

// recover skips the broken value at the start of unread, and puts back what follows it as a document of its own.
func (c *capture) recover(fault *broken, unread []byte, in *input) error {
	events := []byte(`{"traceEvents":[`)
	if c.bare {
		events = []byte("[")
	}
	next := nextEventOrKey
	if fault.inEvent {
		next = nextEvent
		c.skip(fault.syntax.Err)
	}
	text, match, err := in.search(unread, next)
	switch {
	case match != nil && match[2] >= 0:
		in.pending = slices.Concat(events, text[match[2]:])
	case match != nil:
		in.pending = slices.Concat([]byte("{"), text[match[4]:])
	case !errors.Is(err, io.EOF):
		return err
	case !fault.inEvent:
		return fault.syntax
	default:
		if match = endOfEvents.FindSubmatchIndex(text); match == nil {
			return err
		}
		in.pending = slices.Concat(events, text[match[2]:])
	}
	in.mark = in.total
	return nil
}

// search reads on from unread until a pattern matches. It returns all that it read, and an error if there is no match.
func (in *input) search(unread []byte, pattern *regexp.Regexp) (text []byte, match []int, err error) {
	window := bytes.NewBuffer(slices.Concat(unread, in.pending))
	in.pending = nil
	for {
		if match := pattern.FindSubmatchIndex(window.Bytes()); match != nil {
			return window.Bytes(), match, nil
		}
		// Doubling keeps the repeated search linear.
		if n, err := io.CopyN(window, in, int64(max(window.Len(), recoveryChunk))); n == 0 {
			return window.Bytes(), nil, err
		}
	}
}

package recorder

import (
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/go-faster/jx"

	"github.com/servingtrace/servingtrace/internal/event"
)

// line holds the fields of any kind of line. Counts that it lacks are event.Unknown.
type line struct {
	time, start                          int64
	kind, id, traceParent, model, reason string
	prompt, output, choices, maxTokens   int64
	waiting, running                     int64
	// These two can be -1, which means all. They are absent if not asked for.
	logprobs, promptLogprobs int64
	cacheUsage               float64
	names                    []name
	refs, computed, tokens   []int64
	addedFields
}

const absent = math.MinInt64

// name gives a request a number for the rest of the file.
type name struct {
	ref int64
	id  string
	// turn counts the steps that have listed it.
	prompt, turn int64
}

// parse reuses the line's lists. It skips the keys that a later recorder may add.
func (l *line) parse(text []byte) error {
	const unknown = event.Unknown
	*l = line{
		prompt: unknown, output: unknown, choices: unknown, maxTokens: unknown, waiting: unknown, running: unknown,
		logprobs: absent, promptLogprobs: absent, cacheUsage: unknown,
		names: l.names[:0], refs: l.refs[:0], computed: l.computed[:0], tokens: l.tokens[:0],
		addedFields: l.emptied(),
	}
	d := jx.DecodeBytes(text)
	err := d.ObjBytes(func(d *jx.Decoder, key []byte) error {
		if err := l.parseField(d, key); err != nil {
			return fmt.Errorf("%q: %w", key, err)
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case !errors.Is(d.Skip(), io.EOF):
		return errors.New("more follows its object")
	case l.kind == "":
		return errors.New("it has no kind")
	case l.time == 0 || l.time != timeOf(text):
		return errors.New("its time is missing or absurd")
	}
	return nil
}

func (l *line) parseField(d *jx.Decoder, key []byte) (err error) {
	switch string(key) {
	case "t":
		l.time, err = d.Int64()
	case "start":
		l.start, err = d.Int64()
	case "k":
		l.kind, err = parseText(d)
	case "id":
		l.id, err = parseText(d)
	case "traceparent":
		l.traceParent, err = parseText(d)
	case "model":
		l.model, err = parseText(d)
	case "reason":
		l.reason, err = parseText(d)
	case "prompt":
		l.prompt, err = parseCount(d)
	case "output":
		l.output, err = parseCount(d)
	case "n":
		l.choices, err = parseCount(d)
	case "waiting":
		l.waiting, err = parseCount(d)
	case "running":
		l.running, err = parseCount(d)
	case "max_tokens":
		l.maxTokens, err = parseOption(d, event.Unknown)
	case "logprobs":
		l.logprobs, err = parseOption(d, absent)
	case "prompt_logprobs":
		l.promptLogprobs, err = parseOption(d, absent)
	case "kv":
		l.cacheUsage, err = d.Float64()
	case "apart":
		l.isApart = true
		err = parseCounts(d, &l.refs)
	case "refs":
		err = parseCounts(d, &l.refs)
	case "computed":
		err = parseCounts(d, &l.computed)
	case "tokens":
		err = parseCounts(d, &l.tokens)
	case "names":
		err = d.Arr(l.parseName)
	default:
		err = l.addedFields.parseField(d, key)
	}
	return err
}

func (l *line) parseName(d *jx.Decoder) error {
	var n name
	fields := 0
	err := d.Arr(func(d *jx.Decoder) (err error) {
		switch fields++; fields {
		case 1:
			n.ref, err = parseCount(d)
		case 2:
			n.id, err = parseText(d)
		case 3:
			n.prompt, err = parseCount(d)
		case 4:
			n.turn, err = parseCount(d)
		default:
			err = d.Skip()
		}
		return err
	})
	if err == nil && (fields < 4 || n.id == "") {
		return errors.New("a name is incomplete")
	}
	l.names = append(l.names, n)
	return err
}

func parseText(d *jx.Decoder) (string, error) {
	text, err := d.Str()
	return event.ShortText(text), err
}

func parseCount(d *jx.Decoder) (int64, error) {
	count, err := d.UInt32()
	return int64(count), err
}

// parseOption reads a number that a client chose. One that is too large must not cost the line.
func parseOption(d *jx.Decoder, otherwise int64) (int64, error) {
	raw, err := d.Raw()
	if value, invalid := jx.DecodeBytes(raw).Int64(); invalid == nil {
		return value, err
	}
	return otherwise, err
}

func parseCounts(d *jx.Decoder, into *[]int64) error {
	return d.Arr(func(d *jx.Decoder) error {
		count, err := parseCount(d)
		*into = append(*into, count)
		return err
	})
}

// timeOf returns a line's time without reading on, or zero if it has none that can be true.
func timeOf(text []byte) int64 {
	d := jx.DecodeBytes(text)
	fields, err := d.ObjIter()
	for err == nil && fields.Next() {
		if string(fields.Key()) != "t" {
			err = d.Skip()
		} else if t, err := d.Int64(); err == nil && t > 0 && t <= event.LatestTime {
			return t
		} else {
			break
		}
	}
	return 0
}

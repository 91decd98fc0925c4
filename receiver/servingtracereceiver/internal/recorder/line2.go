package recorder

import (
	"github.com/go-faster/jx"

	"github.com/servingtrace/servingtrace/internal/event"
)

// addedFields holds the fields that version 2 added to a line. Numbers that it lacks are event.Unknown.
type addedFields struct {
	ref, step, context, local, input int64
	// These are lengths of time, in nanoseconds.
	took, sinceArrival, host, device, launch, lag int64
	// These are moments.
	http, first int64
	// priority can be negative, and is zero by default.
	priority                   int64
	side, tenant, prefix, call string
	waits, probe               bool
	// isApart is whether refs lists a step that the batch sits out.
	isApart bool

	left, joined, yields, drafts []int64
}

// emptied keeps the memory of the lists.
func (a *addedFields) emptied() addedFields {
	const u = event.Unknown
	return addedFields{
		ref: u, step: u, context: u, local: u, input: u,
		took: u, sinceArrival: u, host: u, device: u, launch: u, lag: u, http: u, first: u,
		left: a.left[:0], joined: a.joined[:0], yields: a.yields[:0], drafts: a.drafts[:0],
	}
}

// parseField skips a key that it does not know.
func (a *addedFields) parseField(d *jx.Decoder, key []byte) (err error) {
	if number := a.number(key); number != nil {
		*number, err = d.Int64()
		return err
	}
	switch string(key) {
	case "local":
		a.local, err = parseCount(d)
	case "input":
		a.input, err = parseCount(d)
	case "priority":
		a.priority, err = parseOption(d, 0)
	case "side":
		a.side, err = parseText(d)
	case "tenant":
		a.tenant, err = parseText(d)
	case "call":
		a.call, err = parseText(d)
	case "probe":
		a.probe, err = d.Bool()
	case "prefix":
		a.prefix, err = parsePrefix(d)
	case "waits":
		a.waits, err = d.Bool()
	case "left":
		err = parseCounts(d, &a.left)
	case "joined":
		err = parseCounts(d, &a.joined)
	case "yields":
		err = parseCounts(d, &a.yields)
	case "drafts":
		err = parseCounts(d, &a.drafts)
	default:
		err = d.Skip()
	}
	return err
}

func (a *addedFields) number(key []byte) *int64 {
	switch string(key) {
	case "ref":
		return &a.ref
	case "step":
		return &a.step
	case "context":
		return &a.context
	case "took":
		return &a.took
	case "since_arrival":
		return &a.sinceArrival
	case "host":
		return &a.host
	case "device":
		return &a.device
	case "launch":
		return &a.launch
	case "lag":
		return &a.lag
	case "http":
		return &a.http
	case "first":
		return &a.first
	}
	return nil
}

// maxPrefixSize is above the longest path that the recorder writes.
const maxPrefixSize = 8 << 10

// parsePrefix leaves out a path that is too long, since a part of one would say something else.
func parsePrefix(d *jx.Decoder) (string, error) {
	text, err := d.StrBytes()
	if len(text) > maxPrefixSize {
		return "", err
	}
	return event.ValidText(text), err
}

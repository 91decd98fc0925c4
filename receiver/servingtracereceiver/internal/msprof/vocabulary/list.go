package vocabulary

import (
	"bytes"
	"errors"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof/row"
)

// listParser reads the lists of requests in rid fields.
type listParser struct {
	decoder jx.Decoder
	builder event.ListBuilder
	// A step's list stands in more than one row, so the last one is remembered.
	lastText []byte
	last     *event.Members
	// positioned is whether each member of that list says which of its tokens the step works on.
	positioned bool
}

// parse reads a whole list. The result may be kept.
func (p *listParser) parse(text jx.Raw) (*event.Members, error) {
	if text != nil && bytes.Equal(text, p.lastText) {
		return p.last, nil
	}
	p.builder.Begin()
	positioned := true
	err := p.each(text, func(m event.Member) {
		positioned = positioned && hasPosition(&m)
		p.builder.Add(m)
	})
	if err != nil {
		return nil, err
	}
	p.positioned = positioned
	p.lastText, p.last = append(p.lastText[:0], text...), p.builder.End()
	return p.last, nil
}

// hasPosition allows for an unknown prompt only in a request that the hooks first met in mid-flight.
func hasPosition(m *event.Member) bool {
	midFlight := m.Prompt == event.Unknown && (m.Computed > 0 || m.StepIndex > 0)
	return m.Scheduled >= 0 && m.Computed >= 0 && (m.Prompt >= 0 || midFlight)
}

// lead returns a list of only the first request, and how many members there are. It
// is for a worker, whose dummy batches list none, or "None".
func (p *listParser) lead(text jx.Raw) (lead *event.Members, count int) {
	err := p.each(text, func(m event.Member) {
		if count++; lead == nil && string(m.ID) != "None" {
			lead = p.builder.List(m)
		}
	})
	if err != nil {
		return nil, 0
	}
	return lead, count
}

// each reads one id, or a list of ids or of member objects.
func (p *listParser) each(text jx.Raw, visit func(event.Member)) error {
	if text == nil {
		return errors.New("it lists no requests")
	}
	read := func(d *jx.Decoder) error {
		member, err := readMember(d)
		if err == nil {
			visit(member)
		}
		return err
	}
	p.decoder.ResetBytes(text)
	if text.Type() == jx.Array {
		return p.decoder.Arr(read)
	}
	return read(&p.decoder)
}

func readMember(d *jx.Decoder) (member event.Member, err error) {
	member = event.Bare(nil)
	if d.Next() == jx.Object {
		err = d.ObjBytes(func(d *jx.Decoder, key []byte) error { return readMemberField(d, key, &member) })
	} else {
		member.ID, err = row.Text(d)
	}
	switch {
	case err == nil && member.ID == nil:
		err = errors.New("a member has no id")
	case len(member.ID) > event.MaxTextSize || !utf8.Valid(member.ID):
		member.ID = []byte(event.ShortText(member.ID))
	}
	return member, err
}

func readMemberField(d *jx.Decoder, key []byte, member *event.Member) (err error) {
	var count *int64
	switch string(key) {
	case "rid":
		member.ID, err = row.Text(d)
		return err
	case "iter":
		count = &member.StepIndex
	case "num_scheduled_tokens", "num_scheduled_tokens=":
		count = &member.Scheduled
	case "num_prompt_tokens":
		count = &member.Prompt
	case "num_computed_tokens":
		count = &member.Computed
	}
	if count == nil || d.Next() != jx.Number {
		return d.Skip()
	}
	if *count, err = d.Int64(); *count < 0 {
		return errors.New("a member has a negative count")
	}
	return err
}

// firstMemberHas reports whether a row lists objects, the first of which has a key.
func firstMemberHas(r *row.Row, key string) bool {
	found, stop := false, errors.New("only the first member counts")
	_ = jx.DecodeBytes(r.Raw("rid")).Arr(func(d *jx.Decoder) error {
		_ = d.ObjBytes(func(d *jx.Decoder, k []byte) error {
			found = found || string(k) == key
			return d.Skip()
		})
		return stop
	})
	return found
}

package vocabulary

import (
	"bytes"
	"errors"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof/row"
)

// listParser packs the lists of requests in rid fields.
type listParser struct {
	decoder jx.Decoder
	packing event.Members
	// A step's list stands in more than one row, so the last one is remembered.
	lastText   []byte
	lastPacked event.Members
}

// parse reads one id, or a list of ids or of member objects. The result may be kept.
func (p *listParser) parse(text jx.Raw) (event.Members, error) {
	if text == nil {
		return nil, errors.New("it lists no requests")
	}
	if bytes.Equal(text, p.lastText) {
		return p.lastPacked, nil
	}
	p.decoder.ResetBytes(text)
	p.packing = p.packing[:0]
	var err error
	if text.Type() == jx.Array {
		err = p.decoder.Arr(p.parseMember)
	} else {
		err = p.parseMember(&p.decoder)
	}
	if err != nil {
		return nil, err
	}
	p.lastText, p.lastPacked = append(p.lastText[:0], text...), bytes.Clone(p.packing)
	return p.lastPacked, nil
}

func (p *listParser) parseMember(d *jx.Decoder) (err error) {
	member := event.Bare(nil)
	if d.Next() == jx.Object {
		err = d.ObjBytes(func(d *jx.Decoder, key []byte) error { return readMemberField(d, key, &member) })
	} else {
		member.ID, err = row.Text(d)
	}
	if err != nil {
		return err
	}
	if member.ID == nil {
		return errors.New("a member has no id")
	}
	if !utf8.Valid(member.ID) {
		member.ID = []byte(validText(member.ID))
	}
	p.packing = p.packing.Append(member)
	return nil
}

func readMemberField(d *jx.Decoder, key []byte, member *event.Member) (err error) {
	var count *int64
	switch string(key) {
	case "rid":
		member.ID, err = row.Text(d)
		return err
	case "iter":
		count = &member.Turn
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
	*count, err = d.Int64()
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

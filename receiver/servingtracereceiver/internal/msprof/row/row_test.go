package row

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var messageForms = map[string]string{
	"C++":          `^domain^:^Request^,^name^:^httpReq^,^type^:2,^rid^:^id 7^,^size=^:3,`,
	"early Python": `{^domain^: ^Request^, ^name^: ^httpReq^, ^rid^: ^id 7^, ^size=^: 3}`,
	"Python":       `{"domain": "Request", "rid": "id 7", "size=": 3, "name": "httpReq"}`,
	"nested":       `{"name": "httpReq", "domain": "Request", "msg": "{\"rid\": \"id 7\", \"size=\": 3}"}`,
}

func TestTheFourMessageForms(t *testing.T) {
	var r Row
	for form, message := range messageForms {
		require.NoError(t, r.ParseMstx([]byte(message)), form)
		assert.Equal(t, "httpReq", string(r.Name), form)
		assert.True(t, r.Is("rid", "id 7"), form)
		size, _ := r.Number("size=")
		assert.InDelta(t, 3, size, 0, form)
	}
}

func TestIDsKeepEveryCharacter(t *testing.T) {
	for message, want := range map[string]string{
		`{"name": "x", "rid": "a^b \"c\" \\ \u00e9"}`: `a^b "c" \ é`,
		`{"name": "x", "rid": 18446744073709551615}`:  "18446744073709551615",
	} {
		var r Row
		require.NoError(t, r.ParseMstx([]byte(message)))
		assert.True(t, r.Is("rid", want), message)
	}
}

func TestIDsThatCPlusPlusDidNotEscape(t *testing.T) {
	for _, id := range []string{`a"b`, `end\`, "line\nbreak", `"`, `a^b"c`} {
		var r Row
		require.NoError(t, r.ParseSlice([]byte("Enqueue"), []byte(`{"rid":"`+id+`","QueueSize=":1}`)), id)
		assert.True(t, r.Is("rid", id), id)
		require.NoError(t, r.ParseSlice([]byte("httpReq"), []byte(`{"type":2,"rid":"`+id+`"}`)), id)
		assert.True(t, r.Is("rid", id), id)
		require.NoError(t, r.ParseMstx([]byte(`^name^:^httpReq^,^rid^:^`+id+`^,`)), id)
		assert.True(t, r.Is("rid", id), id)
	}
}

var longLists = func() (texts []string) {
	many := strings.Repeat(`{"rid": "a"}, `, 30)
	for _, last := range []string{`"b"`, `"b]"`, `"b], "`, `"b]}"`, `"b], \"c\": ["`, `{"rid": "b", "blocks": [1]}`} {
		list := "[" + many + last + "]"
		texts = append(texts, `{"rid": `+list+`}`, `{"type": 2, "rid": `+list+`, "size": "x"}`, `{"of": {"rid": `+list+`}, "rid": []}`)
	}
	return texts
}()

func TestARowThatIsCutAfterALongListIsBroken(t *testing.T) {
	for _, text := range longLists {
		assert.ErrorContains(t, new(Row).ParseSlice(nil, []byte(text[:len(text)-1])), "broken JSON", text)
	}
}

func FuzzSkippingAListChangesNoField(f *testing.F) {
	for _, text := range longLists {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var whole, skipping Row
		if whole.scanObject(text) == nil {
			require.NoError(t, skipping.parseObject(text))
			assert.Equal(t, whole.fields, skipping.fields)
		}
	})
}

func TestBrokenMessages(t *testing.T) {
	for _, message := range []string{``, `{"a": `, `[1]`, `{"a": 1} {"b": 2}`, `{"a": 1}]`, `{"a": 1} "`, `^other^:^a"b^,`, `{"name": "x", "domain": "y", "msg": "{"}`} {
		var r Row
		require.ErrorContains(t, r.ParseMstx([]byte(message)), "broken JSON", message)
		assert.False(t, r.Has("a"))
	}
}

func FuzzParseMstx(f *testing.F) {
	for _, message := range messageForms {
		f.Add([]byte(message))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		original := string(message)
		var r Row
		if r.ParseMstx(message) == nil {
			_, isText := r.Bytes("rid")
			assert.True(t, !isText || r.Has("rid"))
		}
		assert.Equal(t, original, string(message), "the text is SQLite's memory and must not change")
	})
}

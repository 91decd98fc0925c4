package state

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"hash/crc32"
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.uber.org/zap"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

type oldRecord struct{ Text string }

func migrateText(old Part) (Changes, error) {
	var record oldRecord
	err := old.DecodeFormat2(&record)
	return Changes{"text": record.Text}, err
}

// open returns the store, and each record's parts as texts.
func open(t *testing.T, host component.Host, logger *zap.Logger) (s *Store, texts map[string]map[string]string, err error) {
	t.Helper()
	s, err = New(host, &testkit.StorageID, Owner{Kind: component.KindReceiver, ID: component.MustNewIDWithName("owner", "a/é"), Logger: logger})
	require.NoError(t, err)
	err = s.Open(t.Context(), migrateText, func(records map[string]Record) (err error) {
		texts = map[string]map[string]string{}
		for name, record := range records {
			texts[name] = map[string]string{}
			for partName, part := range record {
				var text string
				err = errors.Join(err, part.Decode(&text))
				texts[name][partName] = text
			}
		}
		return err
	})
	return s, texts, err
}

func mustLoad(t *testing.T, host component.Host) (*Store, map[string]map[string]string) {
	t.Helper()
	s, texts, err := open(t, host, zap.NewNop())
	require.NoError(t, err)
	return s, texts
}

func TestRecordsOutliveTheStore(t *testing.T) {
	host := testkit.NewHost()
	s, _ := mustLoad(t, host)
	assert.True(t, s.Fresh())

	host.BeforeWrite = func() error { return errors.New("disk full") }
	require.Error(t, s.Save(t.Context(), "a", Changes{"lost": "x"}))
	host.BeforeWrite = nil
	require.NoError(t, s.Save(t.Context(), "a", Changes{"kept": "1", "changed": "2", "deleted": "3"}))
	require.NoError(t, s.Save(t.Context(), "a", Changes{"changed": "4", "deleted": nil, "never stored": nil}))
	require.NoError(t, s.Save(t.Context(), "b", Changes{"deleted": "5"}))
	require.NoError(t, s.Delete(t.Context(), "b"))

	s, texts := mustLoad(t, host)
	assert.False(t, s.Fresh())
	assert.Equal(t, map[string]map[string]string{"a": {"kept": "1", "changed": "4"}}, texts)

	require.NoError(t, s.Delete(t.Context(), "a"))
	assert.Len(t, host.Data, 1, "only the index is left")
}

func TestASaveWritesOnlyThePartsThatItIsGiven(t *testing.T) {
	host := testkit.NewHost()
	s, _ := mustLoad(t, host)
	require.NoError(t, s.Save(t.Context(), "a", Changes{"one": "1", "two": "2"}))
	clear(host.Data)
	require.NoError(t, s.Save(t.Context(), "a", Changes{"two": "3"}))
	assert.Len(t, host.Data, 1)
}

func TestInAnyExtensionDamagedStateIsDroppedAndNewerStateLeftAlone(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"flipped":  func(data []byte) []byte { data[len(data)-1] ^= 1; return data },
		"cut":      func(data []byte) []byte { return data[:3] },
		"format 1": func(data []byte) []byte { data[0] = 1; return data },
		"newer":    func(data []byte) []byte { data[0] = Version + 1; return data },
	} {
		for _, key := range []string{indexKey, recordKey("a"), partKey("a", "text")} {
			host := testkit.NewHost()
			s, _ := mustLoad(t, host)
			require.NoError(t, s.Save(t.Context(), "a", Changes{"text": "x"}))
			host.Data["Receiver/"+key] = damage(host.Data["Receiver/"+key])
			before := maps.Clone(host.Data)
			s, texts, err := open(t, host, zap.NewNop())
			if name == "newer" {
				assert.ErrorIs(t, err, ErrNewer, key)
				assert.Equal(t, before, host.Data)
				continue
			}
			require.NoError(t, err, name, key)
			assert.Empty(t, texts)
			assert.True(t, s.WasSetAside())
		}
	}
}

func withHeader(version byte, body []byte) Part {
	return append(binary.BigEndian.AppendUint32([]byte{version}, crc32.Checksum(body, castagnoli)), body...)
}

func inFormat2[T any](t testing.TB, value T) Part {
	var body bytes.Buffer
	stream := gob.NewEncoder(&body)
	require.NoError(t, errors.Join(stream.Encode(new(T)), stream.Encode(value)))
	return withHeader(gobVersion, body.Bytes())
}

func TestFormat2IsMigratedWholeOrNotAtAll(t *testing.T) {
	host := testkit.NewHost()
	host.Data["Receiver/index"] = inFormat2(t, []string{"a", "b"})
	host.Data["Receiver/instance/a"] = inFormat2(t, oldRecord{"first"})
	host.Data["Receiver/instance/b"] = inFormat2(t, oldRecord{"second"})
	before := maps.Clone(host.Data)
	host.BeforeWrite = func() error { return errors.New("disk full") }
	_, _, err := open(t, host, zap.NewNop())
	require.ErrorContains(t, err, "disk full")
	require.Equal(t, before, host.Data)

	host.BeforeWrite = nil
	for range 2 {
		s, texts := mustLoad(t, host)
		assert.False(t, s.Fresh())
		assert.Equal(t, map[string]map[string]string{"a": {"text": "first"}, "b": {"text": "second"}}, texts)
	}
}

func TestFieldsGoByTheirNumbers(t *testing.T) {
	type before struct {
		Old     string `cbor:"1,keyasint"`
		Dropped int    `cbor:"2,keyasint"`
	}
	type after struct {
		Added   int    `cbor:"3,keyasint"`
		Renamed string `cbor:"1,keyasint"`
	}
	var got after
	require.NoError(t, Renumber(before{"not UTF-8: \xff", 2}, &got))
	assert.Equal(t, after{Renamed: "not UTF-8: \xff"}, got)
}

func TestAnUnknownExtensionIsNamed(t *testing.T) {
	missing := component.MustNewID("missing")
	_, err := New(testkit.NewHost(), &missing, Owner{})
	assert.ErrorContains(t, err, `"missing" is not a storage extension`)
}

// FuzzDecodeFormat2 gives the decoder a right checksum, so that the damage reaches gob.
func FuzzDecodeFormat2(f *testing.F) {
	type nested struct {
		Text  string
		Items map[string][]*oldRecord
		Value any
	}
	f.Add([]byte(inFormat2(f, nested{"a", map[string][]*oldRecord{"k": {{"b"}}}, int64(1)})[headerSize:]))
	f.Fuzz(func(t *testing.T, body []byte) {
		if err := withHeader(gobVersion, body).DecodeFormat2(new(nested)); err != nil {
			assert.ErrorIs(t, err, ErrDamaged)
		}
	})
}

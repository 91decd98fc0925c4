package store

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

type record struct{ Text string }

func load(t *testing.T, host *testkit.Host) (*Store[record], map[string]*record, error) {
	t.Helper()
	s, err := Open[record](t.Context(), host, &testkit.StorageID, component.KindReceiver, component.MustNewID("owner"))
	require.NoError(t, err)
	records, err := s.Load(t.Context())
	return s, records, err
}

func TestRecordsOutliveTheStore(t *testing.T) {
	host := testkit.NewHost()
	s, _, err := load(t, host)
	require.NoError(t, err)
	assert.True(t, s.Fresh())

	host.BeforeWrite = func() error { return errors.New("disk full") }
	require.Error(t, s.Save(t.Context(), "a", &record{"lost"}))
	host.BeforeWrite = nil
	require.NoError(t, s.Save(t.Context(), "a", &record{"kept"}))
	require.NoError(t, s.Save(t.Context(), "b", &record{"deleted"}))
	require.NoError(t, s.Delete(t.Context(), "b"))

	s, records, err := load(t, host)
	require.NoError(t, err)
	assert.False(t, s.Fresh())
	assert.Equal(t, map[string]*record{"a": {"kept"}}, records)
}

func TestDamagedOrNewerStateIsRefused(t *testing.T) {
	for want, damage := range map[string]func([]byte) []byte{
		"checksum differs":    func(data []byte) []byte { data[len(data)-2] ^= 1; return data },
		"a record is missing": func([]byte) []byte { return nil },
		"no release wrote":    func(data []byte) []byte { data[0] = 1; return data },
		"upgrade":             func(data []byte) []byte { data[0] = Version + 1; return data },
	} {
		host := testkit.NewHost()
		s, _, err := load(t, host)
		require.NoError(t, err)
		require.NoError(t, s.Save(t.Context(), "a", &record{"text"}))
		host.Data["Receiver/instance/a"] = damage(host.Data["Receiver/instance/a"])
		_, _, err = load(t, host)
		assert.ErrorContains(t, err, want)
	}
}

func TestAnUnknownExtensionIsNamed(t *testing.T) {
	missing := component.MustNewID("missing")
	_, err := Open[record](t.Context(), testkit.NewHost(), &missing, component.KindReceiver, missing)
	assert.ErrorContains(t, err, `"missing" is not a storage extension`)
}

func TestEachRecordOpensWithoutTheOnesBefore(t *testing.T) {
	type holder struct{ Value any }
	var e encoder[holder]
	_, err := e.encode(&holder{record{}})
	require.Error(t, err, "its type is not registered")

	values := []any{"a", nil, []string{"b"}, []string{"c"}, int64(4), []string{"e"}}
	var records [][]byte
	for _, value := range values {
		data, err := e.encode(&holder{value})
		require.NoError(t, err)
		records = append(records, data)
	}
	for i, data := range records {
		var got holder
		require.NoError(t, decode(data, &got))
		assert.Equal(t, values[i], got.Value)
	}
}

// FuzzDecode gives the decoder a right checksum, so that the damage reaches gob.
func FuzzDecode(f *testing.F) {
	type nested struct {
		Text  string
		Items map[string][]*record
		Value any
	}
	seed, err := new(encoder[nested]).encode(&nested{"a", map[string][]*record{"k": {{"b"}}}, int64(1)})
	require.NoError(f, err)
	f.Add(seed[envelopeSize:])
	f.Fuzz(func(t *testing.T, body []byte) {
		data := append(binary.BigEndian.AppendUint32([]byte{Version}, crc32.Checksum(body, castagnoli)), body...)
		if err := decode(data, new(nested)); err != nil {
			assert.ErrorIs(t, err, ErrDamaged)
		}
	})
}

package state

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/open-telemetry/opentelemetry-collector-contrib/extension/storage/filestorage"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension/extensiontest"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

// fileHost offers the real file_storage extension.
type fileHost map[component.ID]component.Component

func (h fileHost) GetExtensions() map[component.ID]component.Component { return h }

// storedInFile returns a host whose storage holds a record of many pages, and that record.
func storedInFile(t *testing.T) (host fileHost, path string, want map[string]map[string]string) {
	factory := filestorage.NewFactory()
	config := factory.CreateDefaultConfig().(*filestorage.Config)
	config.Directory, config.Timeout = t.TempDir(), 10*time.Millisecond
	extension, err := factory.Create(t.Context(), extensiontest.NewNopSettings(factory.Type()), config)
	require.NoError(t, err)
	host = fileHost{testkit.StorageID: extension}

	s, _ := mustLoad(t, host)
	want = map[string]map[string]string{"a": {}}
	changes := Changes{}
	for i := range 200 {
		want["a"][fmt.Sprint(i)] = strings.Repeat("x", i*i/5)
		changes[fmt.Sprint(i)] = want["a"][fmt.Sprint(i)]
	}
	require.NoError(t, s.Save(t.Context(), "a", changes))
	require.NoError(t, s.Close(t.Context()))
	// Bbolt falls back on the transaction before if the last one's first page is damaged.
	s, _ = mustLoad(t, host)
	require.NoError(t, s.Close(t.Context()))
	require.FileExists(t, string(s.file))
	return host, string(s.file), want
}

func TestADamagedFileOpensWholeOrIsSetAside(t *testing.T) {
	host, path, want := storedInFile(t)
	sound, err := os.ReadFile(path)
	require.NoError(t, err)
	const pageSize = 4096
	random, setAside := rand.New(rand.NewPCG(1, 2)), 0
	page := func(data []byte) []byte { return data[random.IntN(len(data)/pageSize/2)*pageSize:][:pageSize] }
	damages := []func([]byte) []byte{
		func(data []byte) []byte { clear(data[2*pageSize:]); return data },
		func(data []byte) []byte { clear(data); return data },
		func(data []byte) []byte { return data[:1+random.IntN(len(data)/2)] },
		func(data []byte) []byte { clear(page(data)); return data },
		func(data []byte) []byte { copy(page(data), page(data)); return data },
		func(data []byte) []byte { page(data)[random.IntN(pageSize)] ^= 1 << random.IntN(8); return data },
		func(data []byte) []byte { page(data)[random.IntN(64)] = byte(random.Int()); return data },
	}
	const trials = 140
	for trial := range trials {
		damaged := damages[trial%len(damages)](bytes.Clone(sound))
		require.NoError(t, os.Remove(path))
		require.NoError(t, os.WriteFile(path, damaged, 0o600))
		core, logs := observer.New(zap.ErrorLevel)
		s, texts, err := open(t, host, zap.New(core))
		require.NoError(t, err, trial)
		if s.WasSetAside() {
			setAside++
			assert.Empty(t, texts)
			require.Equal(t, 1, logs.Len())
			assert.FileExists(t, logs.All()[0].ContextMap()["kept_as"].(string))
		} else {
			require.Equal(t, want, texts, trial)
		}
		require.NoError(t, s.Save(t.Context(), "b", Changes{"works": "again"}))
		require.NoError(t, s.Close(t.Context()))
	}
	assert.Greater(t, setAside, trials/2)
	files, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.Len(t, files, 2, "only the last damaged file is kept")
}

// A small state lies inside its bucket's entry, where bbolt checks nothing.
func TestASmallStateWithOneBitFlippedIsSetAside(t *testing.T) {
	// The bucket's name is followed by its header, a page's header and the first entry's, of 16 bytes each.
	const bucket = len(bucketName)
	for name, flip := range map[string]struct {
		at  int
		bit byte
	}{
		"the bucket's name":    {0, 1},
		"the bucket's page":    {bucket, 4},
		"the mark of a leaf":   {bucket + 16 + 8, 2},
		"the size of an entry": {bucket + 32 + 15, 16},
	} {
		host, path, _ := storedInFile(t)
		require.NoError(t, os.Remove(path))
		s, _ := mustLoad(t, host)
		require.NoError(t, s.Close(t.Context()))
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		for _, found := range regexp.MustCompile(bucketName).FindAllIndex(data, -1) {
			data[found[0]+flip.at] ^= flip.bit
		}
		require.NoError(t, os.WriteFile(path, data, 0o600))

		s, _ = mustLoad(t, host)
		assert.True(t, s.WasSetAside(), name)
		require.NoError(t, s.Close(t.Context()))
	}
}

func TestAFileOfALaterVersionIsKept(t *testing.T) {
	host, path, _ := storedInFile(t)
	s, _ := mustLoad(t, host)
	later := withHeader(Version+1, []byte("what a later version stores"))
	require.NoError(t, s.client.Set(t.Context(), indexKey, later))
	require.NoError(t, s.Close(t.Context()))

	s, texts := mustLoad(t, host)
	assert.Empty(t, texts)
	require.NoError(t, s.Close(t.Context()))
	kept, err := filepath.Glob(filepath.Join(filepath.Dir(path), "newer-*"))
	require.NoError(t, err)
	require.Len(t, kept, 1)
	require.NoError(t, os.Rename(kept[0], path))
	require.NoError(t, s.connect(t.Context()))
	index, err := s.client.Get(t.Context(), indexKey)
	require.NoError(t, err)
	assert.EqualValues(t, later, index)
	require.NoError(t, s.Close(t.Context()))
}

func TestAFileThatKillsEveryStartIsSetAside(t *testing.T) {
	for deaths, setAside := range map[int]bool{maxFailedOpens - 1: false, maxFailedOpens: true} {
		host, path, _ := storedInFile(t)
		for range deaths {
			require.NoError(t, stateFile(path).beginOpening())
		}
		s, _ := mustLoad(t, host)
		assert.Equal(t, setAside, s.WasSetAside())
		assert.NoFileExists(t, stateFile(path).attempts())
		require.NoError(t, s.Close(t.Context()))
	}
}

func TestAReceiverStartsAfreshWithItsProcessor(t *testing.T) {
	host, _, _ := storedInFile(t)
	processor, err := New(host, &testkit.StorageID, Owner{Kind: component.KindProcessor, ID: component.MustNewID("owner"), Logger: zap.NewNop()})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(string(processor.file), make([]byte, 1<<15), 0o600))
	require.NoError(t, processor.Open(t.Context(), nil, func(map[string]Record) error { return nil }))
	require.NoError(t, processor.Close(t.Context()))

	for _, first := range []bool{true, false} {
		receiver, texts := mustLoad(t, host)
		assert.Empty(t, texts)
		assert.Equal(t, first, receiver.WasSetAside())
		require.NoError(t, receiver.Close(t.Context()))
	}
}

func TestStateThatIsInUseIsNoDamage(t *testing.T) {
	host, _, want := storedInFile(t)
	first, _ := mustLoad(t, host)
	_, _, err := open(t, host, zap.NewNop())
	assert.ErrorContains(t, err, "each pipeline needs its own")
	require.NoError(t, first.Close(t.Context()))

	s, texts := mustLoad(t, host)
	assert.Equal(t, want, texts)
	require.NoError(t, s.Close(t.Context()))
}

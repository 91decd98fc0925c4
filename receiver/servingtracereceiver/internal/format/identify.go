package format

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"path/filepath"
	"regexp"

	"github.com/servingtrace/servingtrace/internal/textfile"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/otlpfile"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/unpack"
)

// Identity is what a finished file is. With neither Format, Other nor IsArchive set, it is not understood.
type Identity struct {
	Format     *Format
	Other      *Other
	IsArchive  bool
	Compressed bool
}

// head is how a file's content begins.
type head struct {
	raw []byte
	// text is raw as UTF-8, without leading white space.
	text []byte
}

func newHead(raw []byte) head {
	text, _ := io.ReadAll(textfile.NewReader(bytes.NewReader(raw))) // The head may end within a character.
	return head{raw: raw, text: bytes.TrimSpace(text)}
}

func (h head) isJSON() bool { return len(h.text) > 0 && (h.text[0] == '{' || h.text[0] == '[') }

func (h head) isDatabase() bool { return bytes.HasPrefix(h.raw, []byte("SQLite format 3\x00")) }

// Identify tells a file by its content. Its name decides only where that says nothing, so that
// a damaged recording gets its reader's diagnosis. A named file is one that the user gave.
func Identify(ctx context.Context, path string, named bool) (Identity, error) {
	h, compressed, err := readHead(ctx, path)
	id := identify(path, h, named)
	id.Compressed = compressed
	if id.Format != nil || id.IsArchive || (id.Other != nil && len(h.raw) > 0) || isIgnoredByName(path) {
		err = nil // Whoever reads on meets the fault again.
	}
	return id, err
}

func readHead(ctx context.Context, path string) (h head, compressed bool, err error) {
	file, err := unpack.Open(ctx, path, nil)
	if err != nil {
		return h, false, err
	}
	defer file.Close()
	raw, err := peek(file.Reader)
	if bytes.HasPrefix(raw, []byte("\x00\x00\x00\x00")) {
		otlpfile.SkipZeros(file.Reader)
		raw, err = peek(file.Reader)
	}
	return newHead(raw), file.Compressed, err
}

func peek(content *bufio.Reader) ([]byte, error) {
	raw, err := content.Peek(unpack.HeadSize)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return raw, err
}

func identify(path string, h head, named bool) Identity {
	if unpack.IsArchive(h.raw) {
		return Identity{IsArchive: true}
	}
	if h.isDatabase() && nsightTables.Match(h.raw) {
		return Identity{Other: nsight}
	}
	for _, f := range All {
		if f.hasContent != nil && f.hasContent(h) {
			return Identity{Format: f}
		}
	}
	if f := byName(path); f != nil {
		return Identity{Format: f}
	}
	other := otherOf(path, h)
	// Other tools write Chrome's format too, among them the report.
	if h.isJSON() && chromeEvents.Match(h.text) && (named || other == nil) {
		return Identity{Format: Trace}
	}
	if other == nil && named && Of(path, true) == Trace {
		return Identity{Format: Trace}
	}
	return Identity{Other: other}
}

func byName(path string) *Format {
	if f := Of(path, false); f != nil {
		return f
	}
	return Of(filepath.Join(filepath.Dir(path), PlainName(path)), false)
}

var (
	kinetoKeys   = regexp.MustCompile(`"(deviceProperties|distributedInfo)"\s*:|"cat"\s*:\s*"python_function"`)
	chromeEvents = regexp.MustCompile(`"traceEvents"\s*:|"ph"\s*:\s*"\w"`)
	// RecorderHeader matches the line that begins each of the recorder's files.
	RecorderHeader = regexp.MustCompile(`"format"\s*:\s*"servingtrace-recorder"`)

	// CompressionSuffixes lists the endings that compressors add to a name.
	CompressionSuffixes = []string{".gz", ".zst", ".zstd", ".xz", ".bz2"}
	packedName          = regexp.MustCompile(`\.(gz|zst|zstd|xz|bz2|zip|tar|tgz|txz)$`)
)

func holdsSpans(h head) bool {
	// A rotated file can begin in the middle of a line.
	isLines := bytes.Contains(h.text, []byte("\n{\"resource"))
	return otlpfile.IsBinary(h.raw) || ((h.isJSON() || isLines) && otlpfile.IsText(h.text))
}

// reportTimeline is how a report's Perfetto file begins. It ends with one of Kineto's keys, which a short one's head shows.
const reportTimeline = `{"traceEvents":[` + "\n" + `{"ph":"M","name":"process_name","pid":1,"tid":0,`

func holdsTrace(h head) bool {
	return h.isJSON() && kinetoKeys.Match(h.text) && !bytes.HasPrefix(h.text, []byte(reportTimeline))
}

func holdsRecorderLines(h head) bool {
	first, _, _ := bytes.Cut(h.text, []byte("\n"))
	return h.isJSON() && RecorderHeader.Match(first)
}

// PlainName returns a file's name without the ending that a compressor added.
func PlainName(path string) string {
	name := filepath.Base(path)
	for _, suffix := range CompressionSuffixes {
		if filepath.Ext(name) == suffix {
			return name[:len(name)-len(suffix)]
		}
	}
	return name
}

// IsPackedName reports whether a file is named as a compressed file or an archive is.
func IsPackedName(path string) bool { return packedName.MatchString(path) }

// IsNeeded reports whether more than the start of an archive's file may be read. That spares unpacking a model's weights.
func IsNeeded(name string, start []byte) bool {
	h := newHead(bytes.TrimLeft(start, "\x00"))
	if !bytes.Contains(h.text, []byte{0}) || unpack.IsCompressed(start) || databaseSideFile.MatchString(name) {
		return true
	}
	id := identify(name, newHead(start), false)
	return id.Format != nil || id.IsArchive
}

package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"
	"unicode"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"

	"github.com/servingtrace/servingtrace/internal/bounded"
	"github.com/servingtrace/servingtrace/internal/upstream"
)

// console writes the components' warnings as plain lines and, on a terminal,
// keeps a line of progress below them. It is safe for concurrent use.
type console struct {
	out      io.Writer
	terminal bool

	mutex sync.Mutex
	drawn time.Time
}

func newConsole(out io.Writer) *console {
	return &console{out: out, terminal: isTerminal(out)}
}

func isTerminal(stream io.Writer) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (c *console) progress(format string, args ...any) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.terminal && time.Since(c.drawn) > 100*time.Millisecond {
		c.drawn = time.Now()
		_, _ = fmt.Fprintf(c.out, "\r\x1b[K"+format, args...)
	}
}

func (c *console) clear() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.erase()
}

func (c *console) erase() {
	if !c.drawn.IsZero() {
		c.drawn = time.Time{}
		_, _ = io.WriteString(c.out, "\r\x1b[K")
	}
}

func (c *console) warn(text string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.erase()
	_, _ = fmt.Fprintln(c.out, "warning:", bounded.Text(printable(text)))
}

// fail writes the error that ends a command.
func (c *console) fail(err error) {
	lines := bounded.Lines(err.Error())
	for i, line := range lines {
		lines[i] = printable(line)
	}
	_, _ = fmt.Fprintln(c.out, "servingtrace:", strings.Join(lines, "\n"))
}

// printable keeps a file's or a client's text from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func (c *console) logger() *zap.Logger {
	return bounded.Logger(zap.New(consoleCore{c}))
}

// consoleCore is a zap core that writes "message: path: key value: error".
type consoleCore struct{ *console }

func (consoleCore) Enabled(level zapcore.Level) bool    { return level >= zap.WarnLevel }
func (c consoleCore) With([]zapcore.Field) zapcore.Core { return c }
func (consoleCore) Sync() error                         { return nil }

func (c consoleCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	// A failed export is reported once, as the command's error.
	if c.Enabled(entry.Level) && !upstream.IsExportFailure(entry) {
		return checked.AddCore(entry, c)
	}
	return checked
}

func (c consoleCore) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	parts := []string{entry.Message}
	for _, field := range fields {
		text := bounded.FieldText(field)
		if field.Key != "path" && field.Key != "error" {
			text = field.Key + " " + text
		}
		parts = append(parts, text)
	}
	c.warn(strings.Join(parts, ": "))
	return nil
}

// Package bounded limits the length of messages. A warning or an error can quote a
// file's row, a client's id or a back end's answer, and those can be of any size.
package bounded

import (
	"errors"
	"fmt"
	"strings"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

const (
	// maxLine is the most bytes in a line of text, and maxField in one field of a log entry.
	maxLine  = 800
	maxField = 500
	maxLines = 40
	// cutMark stands where text was left out.
	cutMark = " […] "
)

// Text cuts the middle out of a long text: its start says what failed, and its end why.
func Text(text string) string { return cut(text, maxLine) }

// Lines is like Text for a message of several lines. It limits their number too.
func Lines(text string) []string {
	lines := strings.SplitN(text, "\n", maxLines+1)
	if len(lines) > maxLines {
		lines[maxLines] = fmt.Sprintf("and %d more lines", strings.Count(lines[maxLines], "\n")+1)
	}
	for i, line := range lines {
		lines[i] = Text(line)
	}
	return lines
}

// Error returns err if it is short, and otherwise an error that has only its shortened text.
func Error(err error) error {
	if len(err.Error()) <= maxLine {
		return err
	}
	return errors.New(Text(err.Error()))
}

func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	tail := limit / 3
	head := limit - tail - len(cutMark)
	return strings.ToValidUTF8(text[:head]+cutMark+text[len(text)-tail:], "")
}

// Logger returns a logger that shortens each message and field.
func Logger(logger *zap.Logger) *zap.Logger {
	return logger.WithOptions(zap.WrapCore(func(inner zapcore.Core) zapcore.Core { return core{inner} }))
}

type core struct{ zapcore.Core }

func (c core) With(fields []zapcore.Field) zapcore.Core { return core{c.Core.With(shorten(fields))} }

func (c core) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if c.Enabled(entry.Level) {
		return checked.AddCore(entry, c)
	}
	return checked
}

// Write goes through the inner core's Check, which is where the collector samples its log.
func (c core) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	entry.Message = Text(entry.Message)
	c.Core.Check(entry, nil).Write(shorten(fields)...)
	return nil
}

func shorten(fields []zapcore.Field) []zapcore.Field {
	short := make([]zapcore.Field, len(fields))
	for i, field := range fields {
		short[i] = field
		if text := FieldText(field); len(text) > maxField {
			short[i] = zap.String(field.Key, cut(text, maxField))
		}
	}
	return short
}

// FieldText returns the value of a log entry's field as text, at its full length.
func FieldText(field zapcore.Field) string {
	values := zapcore.NewMapObjectEncoder()
	field.AddTo(values)
	return fmt.Sprint(values.Fields[field.Key])
}

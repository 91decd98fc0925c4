// Package tables writes request.csv, batch.csv and forward.csv. Their first
// columns have the names that msServiceProfiler's parser gives them.
package tables

import (
	"bufio"
	"encoding/csv"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/measure"
)

type column[Row any] struct {
	name string
	cell func(Row) string
	// shows is the measurement that the column holds, or nil.
	shows *measure.Measurement
}

func write[Row any](out io.Writer, columns []column[Row], rows iter.Seq[Row]) error {
	w := csv.NewWriter(bufio.NewWriterSize(out, 64<<10)) // It takes over the buffer.
	cells := make([]string, len(columns))
	for i, c := range columns {
		cells[i] = c.name
	}
	if err := w.Write(cells); err != nil {
		return err
	}
	for row := range rows {
		for i, c := range columns {
			cells[i] = c.cell(row)
		}
		if err := w.Write(cells); err != nil {
			return err
		}
	}
	w.Flush()
	return w.Error()
}

func number[Row any](name string, of func(Row) records.Value) column[Row] {
	return word(name, remembering(of, records.Value.String))
}

// measured is a measurement's column, under the name that the table of measurements gives.
func measured[Row records.Measured](id measure.ID) column[Row] {
	name := id.Row().Name
	if id.Row().Unit == measure.Seconds {
		name += "(ms)"
	}
	return measuredAs[Row](name, id)
}

// measuredAs is a measurement's column under another name.
func measuredAs[Row records.Measured](name string, id measure.ID) column[Row] {
	c := number(name, func(row Row) records.Value { return row.Get(id) })
	c.shows = id.Row()
	return c
}

// withOtherMeasurements appends a column for each measurement that has none yet.
func withOtherMeasurements[Row records.Measured](columns []column[Row], of measure.Subject) []column[Row] {
	for _, row := range measure.All(of) {
		if !slices.ContainsFunc(columns, func(c column[Row]) bool { return c.shows == row }) {
			columns = append(columns, measured[Row](row.ID))
		}
	}
	return columns
}

// text is a column of a client's or a recording's text.
func text[Row any](name string, of func(Row) string) column[Row] {
	return word(name, remembering(of, escapeCell))
}

// remembering formats a value only if it differs from the one in the row before. Most cells repeat that.
func remembering[Row any, T comparable](of func(Row) T, format func(T) string) func(Row) string {
	var last T
	cell := format(last)
	return func(row Row) string {
		if next := of(row); next != last {
			last, cell = next, format(next)
		}
		return cell
	}
}

// word is text of our own making, which needs no escaping.
func word[Row any](name string, of func(Row) string) column[Row] {
	return column[Row]{name: name, cell: of}
}

// absent is a column of msServiceProfiler's that the spans cannot fill.
func absent[Row any](name string) column[Row] {
	return column[Row]{name: name, cell: func(Row) string { return "" }}
}

// epoch is a time in milliseconds, with more digits than a float64 would keep.
func epoch[Row any](name string, of func(Row) int64) column[Row] {
	return column[Row]{name: name, cell: func(row Row) string {
		microseconds := of(row) / 1000
		return strconv.FormatInt(microseconds/1000, 10) + "." + lastDigits(microseconds, 1e3)
	}}
}

// datetime is local time in msServiceProfiler's layout, with a colon before the microseconds.
func datetime[Row any](name string, of func(Row) int64) column[Row] {
	return clockTime(name, of, time.Local, "2006-01-02 15:04:05:", "")
}

// isoTime is UTC in RFC 3339. Its width is fixed, since pandas takes the layout of a column from its first cell.
func isoTime[Row any](name string, of func(Row) int64) column[Row] {
	return clockTime(name, of, time.UTC, "2006-01-02T15:04:05.", "Z")
}

// clockTime is a time in a layout for its second, then six digits of microseconds and a suffix.
func clockTime[Row any](name string, of func(Row) int64, zone *time.Location, layout, suffix string) column[Row] {
	second := remembering(
		func(at int64) int64 { return at / 1e9 },
		func(second int64) string { return time.Unix(second, 0).In(zone).Format(layout) })
	return word(name, func(row Row) string {
		at := of(row)
		return second(at) + lastDigits(at/1000, 1e6) + suffix
	})
}

// lastDigits returns the remainder of a division by a power of ten, with its leading zeros.
func lastDigits(number, power int64) string { return strconv.FormatInt(power+number%power, 10)[1:] }

// escapeCell keeps a client's text on one line, and a spreadsheet from running it.
// Spreadsheets of some locales split at semicolons, so a cell can begin after one.
func escapeCell(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	cellStart := true
	for _, r := range text {
		if unicode.IsControl(r) {
			r = unicode.ReplacementChar
		}
		if cellStart && strings.ContainsRune("=+-@＝＋－＠", r) {
			out.WriteByte('\'')
		}
		out.WriteRune(r)
		cellStart = r == ';' || cellStart && (unicode.IsSpace(r) || r == '"')
	}
	return out.String()
}

package window

import (
	"errors"
	"time"
)

// The years in which nanoseconds since 1970 fit 64 bits, with room to spare.
const firstYear, lastYear = 1971, 2200

// Moment is a flag that holds a time, or a local time of day.
type Moment struct {
	text string
	at   time.Time
	// daily is set if only the time of day was given.
	daily bool
}

func (m *Moment) String() string { return m.text }

// Type implements pflag.Value.
func (*Moment) Type() string { return "time" }

// Set implements pflag.Value.
func (m *Moment) Set(text string) error {
	for _, layout := range []string{"15:04", time.TimeOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			*m = Moment{text: text, at: at, daily: true}
			return nil
		}
	}
	for _, layout := range []string{time.RFC3339, Layout, "2006-01-02 15:04", "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		at, err := time.ParseInLocation(layout, text, time.Local)
		if err == nil && at.Year() >= firstYear && at.Year() <= lastYear {
			*m = Moment{text: text, at: at}
			return nil
		}
	}
	return errors.New("expected a local time of day, such as 14:02, or RFC 3339, such as 2026-12-01T14:02:00Z")
}

func (m *Moment) isSet() bool { return m.text != "" }

// on returns the time of day, some days after another time's date.
func (m *Moment) on(date time.Time, days int) time.Time {
	year, month, day := date.Date()
	return time.Date(year, month, day+days, m.at.Hour(), m.at.Minute(), m.at.Second(), m.at.Nanosecond(), date.Location())
}

// near puts a time of day on the last day on which it was recorded, or else nearest to the recording.
func (m *Moment) near(first, last time.Time) time.Time {
	if !m.daily {
		return m.at
	}
	distance := func(t time.Time) time.Duration { return max(first.Sub(t), t.Sub(last), 0) }
	best := m.on(last, 1)
	for _, days := range []int{0, -1} {
		if earlier := m.on(last, days); distance(earlier) < distance(best) {
			best = earlier
		}
	}
	return best
}

// after puts a time of day on another time's date, or on the next if midnight lies between them.
func (m *Moment) after(from time.Time) time.Time {
	if !m.daily {
		return m.at
	}
	from = from.Local()
	if next := m.on(from, 1); next.Sub(from) < 12*time.Hour {
		return next
	}
	return m.on(from, 0)
}

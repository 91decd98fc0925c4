// Package account keeps what was used of an input, what was knowingly ignored, and what was not understood.
//
// A reader declares each way in which it may fail to understand its input once, as a Cause:
//
//	var outsideSteps = &account.Cause{
//		Kind: account.DeviceTime, Tolerance: 0.02,
//		Problem: "belongs to no step",
//		Advice:  "Device times are left out. Was the work launched in a way that is new to this version?",
//	}
//
// It then says what became of all of its input, so that shares can be worked out:
//
//	record.Account = []account.Entry{
//		account.Used(account.DeviceTime, inSteps.Seconds()),
//		account.Ignored(account.DeviceTime, waits.Seconds()),
//		outsideSteps.Entry(kernelName, lost.Seconds()),
//	}
//
// A format hands entries over in source.Record.Account, on any record, with or without events. Other code of the
// receiver calls its observer's Account. Records are counted as Rows without the format's help, so a format
// enters a row only if it does not understand it.
//
// The rest follows: one warning for each file and cause, a line in the summary, the report's section,
// summary.json and the collector's metric. Withholding the figures that are in doubt is the reader's own job.
package account

// Kind is what an amount counts. It is a metric's label, so there are few.
type Kind string

// Times are in seconds.
const (
	Files       Kind = "files"
	Rows        Kind = "rows"
	Markers     Kind = "step_markers"
	Spans       Kind = "spans"
	DeviceTime  Kind = "device_time"
	Events      Kind = "events"
	Steps       Kind = "steps"
	Requests    Kind = "requests"
	RequestTime Kind = "request_time"
)

// Cause is one way in which input is not understood. Declare it once: causes are told apart by their address.
type Cause struct {
	Kind Kind
	// Problem ends a sentence that begins like "12 of 80 rows (15%)".
	Problem string
	// Advice gives, in whole sentences, what is withheld and the likely cause.
	Advice string
	// Tolerance is the share, from 0 to 1, that sound input may have too. Up to it there is no warning.
	Tolerance float64
}

// Entry says what became of an amount of input.
type Entry struct {
	Kind    Kind
	Amount  float64
	ignored bool
	cause   *Cause
	name    string
}

// Used is an amount that went into the figures.
func Used(kind Kind, amount float64) Entry { return Entry{Kind: kind, Amount: amount} }

// Ignored is an amount that is known to change no figure.
func Ignored(kind Kind, amount float64) Entry {
	return Entry{Kind: kind, Amount: amount, ignored: true}
}

// Entry is an amount that was not understood. The name may be empty. It is shown and logged,
// so it is that of a row, marker or kernel, and never a field that may hold a prompt.
func (c *Cause) Entry(name string, amount float64) Entry {
	return Entry{Kind: c.Kind, Amount: amount, cause: c, name: name}
}

// Understood reports whether the amount was used or knowingly ignored.
func (e Entry) Understood() bool { return e.cause == nil }

// Outcome is "used", "ignored" or "not_understood".
func (e Entry) Outcome() string {
	switch {
	case e.cause != nil:
		return "not_understood"
	case e.ignored:
		return "ignored"
	}
	return "used"
}

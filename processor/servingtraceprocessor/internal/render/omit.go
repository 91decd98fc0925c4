package render

// Omit says what to leave out, where the spans go to a reader that has no use for it. The zero value omits nothing.
type Omit struct {
	// Links are those of a step and of a request's subspans.
	Links bool
	// Notes are what only a person looks at: prefill_step spans, and what a span that is no root says,
	// but for a stage's process, a queue's wait and a stall's cause.
	Notes bool
	// MinorStages are all but the forward pass and sampling, in a step that has a forward pass.
	MinorStages bool
}

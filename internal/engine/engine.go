// Package engine is the table of serving engines: what is true of an engine
// whichever way it was recorded. Each engine has a file here.
package engine

// Engine is one row of the table.
type Engine struct {
	// Name is the value of serving.engine, and the default service.name.
	Name string
	// RequestSpan is the name of the span that the server itself sends for each request, or empty.
	RequestSpan string
	// PrefillIncludesQueue is whether that span's prefill figure counts from the arrival, unless it gives the queue too.
	PrefillIncludesQueue bool
	// SendsSpanOnAnyEnd is whether that span is also sent for a request that did not complete.
	SendsSpanOnAnyEnd bool
	// ScheduleRowName is what batch.csv calls a scheduling pass, if the engine has a name of its own for it.
	ScheduleRowName string
	// AdmitsBeyondBatch is whether it admits more requests than it decodes in one step. In other
	// engines, running requests that an overlapped step lacks are in another stage of a pipeline.
	AdmitsBeyondBatch bool
	// DiscardsPrefillToken is whether the client of a disaggregated request gets its first token from
	// the decode instance. Otherwise it gets the one that the prefill instance made.
	DiscardsPrefillToken bool
	// HalvesRunTogether is whether both instances get a disaggregated request at once. The decode
	// instance then waits for the prefill, and sends the first token when it takes the request into its batch.
	HalvesRunTogether bool
	// Advice names the engine's own settings. A topic that it lacks gets no advice.
	Advice map[Topic]string
	// Scheduling is nil for an engine whose scheduler has no model.
	Scheduling *Scheduling

	// parseID and responseID are nil for an engine that uses the client's id throughout.
	parseID    func(id string) RequestID
	responseID func(frontEndID string) string
}

// All lists the engines.
var All = []*Engine{VLLM, MindIE, SGLang}

// Named returns the engine with a name, or nil.
func Named(name string) *Engine {
	for _, e := range All {
		if e.Name == name {
			return e
		}
	}
	return nil
}

// NamedOrBlank is like Named, but gives an unknown engine a row with no advice and no special rule.
func NamedOrBlank(name string) *Engine {
	if e := Named(name); e != nil {
		return e
	}
	return &Engine{Name: name}
}

// RequestID is what the scheduler's id of a request says about the client's call.
type RequestID struct {
	// FrontEndIDs lists the ids under which the front end may know the call, likeliest first.
	FrontEndIDs []string
	// CallID is shared by the choices of a call that asks for several, and is otherwise empty.
	CallID string
	// ViaFrontEnd is whether the id shows that the request came through a front end.
	ViaFrontEnd bool
}

// ParseID reads an id that the scheduler uses. The result has at least one front end id.
func (e *Engine) ParseID(id string) RequestID {
	if e.parseID == nil {
		return RequestID{FrontEndIDs: []string{id}}
	}
	return e.parseID(id)
}

// ResponseID returns the id that the client saw, or "" if no rule gives it.
func (e *Engine) ResponseID(frontEndID string) string {
	if e.responseID == nil {
		return ""
	}
	return e.responseID(frontEndID)
}

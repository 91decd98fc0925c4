// Package engine is the table of serving engines: what is true of an engine
// whichever way it was recorded. Each engine has a file here.
package engine

// Engine is one row of the table.
type Engine struct {
	// Name is the value of serving.engine, and the default service.name.
	Name string
	// RequestSpan is the name of the span that the server itself sends for each request, or empty.
	RequestSpan string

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

package otlpfile

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"regexp"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// otlpSpan is the OTLP/JSON of a span, with that of its resource and scope where it has them.
type otlpSpan struct {
	resource, scope []byte
	rawSpan
}

// gathered holds spans until there are enough to decode them in one call, under shared resources.
type gathered struct {
	spans []otlpSpan
	size  int
	// document is reused from call to call.
	document []byte
}

func (g *gathered) isEmpty() bool { return len(g.spans) == 0 }

func (r *reader) gatherOTLP(span otlpSpan) {
	g := &r.gathered
	span.text = withHexIDs(span.text)
	g.spans = append(g.spans, span)
	g.size += len(span.text) + len(span.resource) + len(span.scope)
	if len(g.spans) >= batchSpans || g.size >= batchBytes {
		r.decodeGathered()
	}
}

func (r *reader) decodeGathered() {
	g := &r.gathered
	if !g.isEmpty() && r.decode(g.spans) != nil {
		// A bad span costs only itself.
		for i, span := range g.spans {
			if err := r.decode(g.spans[i : i+1]); err != nil {
				r.skip(span.line, malformed(err))
			}
		}
	}
	g.spans, g.size = g.spans[:0], 0
}

func (r *reader) decode(spans []otlpSpan) error {
	const blockEnd = `]}]}`
	text := r.gathered.document[:0]
	text = append(text, `{"resourceSpans":[`...)
	for i, span := range spans {
		switch {
		case i == 0:
			text = appendBlockStart(text, span)
		case bytes.Equal(span.resource, spans[i-1].resource) && bytes.Equal(span.scope, spans[i-1].scope):
			text = append(text, ',')
		default:
			text = appendBlockStart(append(text, blockEnd+","...), span)
		}
		text = append(text, span.text...)
	}
	text = append(text, blockEnd+`]}`...)
	r.gathered.document = text
	traces, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(text)
	if err == nil {
		r.add(traces, len(text))
	}
	return err
}

func appendBlockStart(text []byte, span otlpSpan) []byte {
	text = appendObject(append(text, `{"resource":`...), span.resource)
	text = appendObject(append(text, `,"scopeSpans":[{"scope":`...), span.scope)
	return append(text, `,"spans":[`...)
}

func appendObject(text, object []byte) []byte {
	if !bytes.HasPrefix(object, []byte("{")) {
		return append(text, "{}"...)
	}
	return append(text, object...)
}

// base64ID matches an id of 8 or 16 bytes as protobuf's own JSON printer writes it. OTLP wants hex digits.
var base64ID = regexp.MustCompile(`([iI]d"\s*:\s*")([\w+/]{11}=|[\w+/]{22}==)"`)

func withHexIDs(span []byte) []byte {
	if !bytes.Contains(span, []byte(`="`)) {
		return span
	}
	return base64ID.ReplaceAllFunc(span, func(member []byte) []byte {
		parts := base64ID.FindSubmatch(member)
		id, err := base64.StdEncoding.AppendDecode(nil, parts[2])
		if err != nil {
			return member
		}
		return append(hex.AppendEncode(bytes.Clone(parts[1]), id), '"')
	})
}

package servingtraceexporter

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"strings"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension/extensionmiddleware"
)

// maxAnswer is as much of an answer as the OTLP/HTTP exporter reads.
const maxAnswer = 64 << 10

// answerCheckID names the middleware by which answerCheck gets into the OTLP/HTTP exporter's client.
var answerCheckID = component.MustNewID("serving_trace_answer_check")

// answerCheck turns a redirect or a web page into an error. The OTLP/HTTP exporter would follow
// the redirect, with the credentials and without the spans, and take any 2xx for a delivery.
type answerCheck struct{ next http.RoundTripper }

func (a answerCheck) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := a.next.RoundTrip(request)
	if err != nil || response.StatusCode >= http.StatusBadRequest {
		return response, err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("the answer is a redirect (%d) to %q, which is not followed: check the endpoint",
			response.StatusCode, Redact(response.Header.Get("Location")))
	}

	body, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer)) // The status is what acknowledges.
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	isHTML := strings.Contains(mediaType, "html") || strings.HasPrefix(http.DetectContentType(body), "text/html")
	if isHTML && len(body) > 0 {
		return nil, fmt.Errorf("the answer is a web page (%d), as from a login or a UI: check the endpoint",
			response.StatusCode)
	}
	// The exporter overlooks a partial success if the type has a charset.
	response.Header.Set("Content-Type", mediaType)
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// checkedTransport starts the OTLP/HTTP exporter on a host that has the middleware.
type checkedTransport struct{ transport }

func (c checkedTransport) Start(ctx context.Context, host component.Host) error {
	extensions := extensionHost{answerCheckID: answerMiddleware{}}
	maps.Copy(extensions, host.GetExtensions())
	return c.transport.Start(ctx, extensions)
}

type extensionHost map[component.ID]component.Component

func (h extensionHost) GetExtensions() map[component.ID]component.Component { return h }

type answerMiddleware struct {
	component.StartFunc
	component.ShutdownFunc
}

func (answerMiddleware) GetHTTPRoundTripper(context.Context) (extensionmiddleware.WrapHTTPRoundTripperFunc, error) {
	return func(_ context.Context, next http.RoundTripper) (http.RoundTripper, error) {
		return answerCheck{next}, nil
	}, nil
}

// Package upstream recognizes what the collector's own exporters and gRPC tell only in
// the text of a message. Each match has a test against the real exporter, so an upgrade
// that rewords a message fails there. Match no such text anywhere else.
package upstream

import (
	"errors"
	"strings"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.uber.org/zap/zapcore"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// IsPartialSuccess reports whether an OTLP exporter logs that the back end took only some spans.
// The exporter returns no error for that.
func IsPartialSuccess(entry zapcore.Entry) bool {
	return strings.HasPrefix(entry.Message, "Partial success")
}

// IsExportFailure reports whether exporterhelper logs an error that it also returns.
func IsExportFailure(entry zapcore.Entry) bool {
	return strings.HasPrefix(entry.Message, "Exporting failed")
}

// IsTooLarge reports whether the back end refused a request for its size.
func IsTooLarge(err error) bool {
	if status.Code(err) == codes.ResourceExhausted {
		return strings.Contains(err.Error(), "larger than max") // Throttling has the same code.
	}
	// The OTLP/HTTP exporter has no code for this status.
	return strings.Contains(err.Error(), "HTTP Status Code 413")
}

// Retryable returns an error with the cause of err that neither is nor says that it is permanent.
func Retryable(err error) error {
	if !consumererror.IsPermanent(err) {
		return err
	}
	return errors.New(strings.TrimPrefix(err.Error(), "Permanent error: "))
}

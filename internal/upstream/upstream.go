// Package upstream recognizes what the collector's own exporters and gRPC tell only in
// the text of a message. Each match has a test against the real exporter, so an upgrade
// that rewords a message fails there. Match no such text anywhere else.
package upstream

import (
	"errors"
	"regexp"
	"strings"
	"time"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// PartialSuccessLogger returns a logger for an OTLP exporter that writes nothing, and calls found for
// each partial success, which the exporter only logs. With no rejected span, that is a mere warning.
func PartialSuccessLogger(found func(rejected int, message string)) *zap.Logger {
	return zap.New(partialSuccessCore(found))
}

type partialSuccessCore func(rejected int, message string)

func (partialSuccessCore) Enabled(level zapcore.Level) bool    { return level == zap.WarnLevel }
func (c partialSuccessCore) With([]zapcore.Field) zapcore.Core { return c }
func (partialSuccessCore) Sync() error                         { return nil }

func (c partialSuccessCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if strings.HasPrefix(entry.Message, "Partial success") {
		return checked.AddCore(entry, c)
	}
	return checked
}

func (c partialSuccessCore) Write(_ zapcore.Entry, fields []zapcore.Field) error {
	var rejected int
	var message string
	for _, field := range fields {
		switch field.Key {
		case "dropped_spans":
			rejected = int(field.Integer)
		case "message":
			message = field.String
		}
	}
	c(rejected, message)
	return nil
}

// These match only the start of an error, since its end is the back end's text.
var (
	unreadableSuccess = regexp.MustCompile(`^Permanent error: error parsing (protobuf|json) response`)
	throttleWait      = regexp.MustCompile(`^Throttle \((\S+)\), error: `)
)

// IsUnreadableSuccess reports whether the OTLP/HTTP exporter got a 2xx whose body does not parse.
func IsUnreadableSuccess(err error) bool {
	return unreadableSuccess.MatchString(err.Error())
}

// RetryAfter returns how long the back end asked to be left alone, or 0. The error may be nil.
func RetryAfter(err error) time.Duration {
	for ; err != nil; err = errors.Unwrap(err) {
		if match := throttleWait.FindStringSubmatch(err.Error()); match != nil {
			wait, _ := time.ParseDuration(match[1])
			return wait
		}
	}
	return 0
}

// IsThrottled reports whether the back end refused a request for its rate limit. The error may be nil.
func IsThrottled(err error) bool {
	return status.Code(err) == codes.ResourceExhausted && !IsTooLarge(err)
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

package servingtraceprocessor

import (
	"errors"
	"time"

	"go.opentelemetry.io/collector/component"

	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/render"
)

// Config configures the processor. docs/configuration.md describes each setting.
type Config struct {
	// Storage names the extension that keeps the open requests.
	Storage *component.ID `mapstructure:"storage"`
	// RequestTimeout is how long a request may show no sign of life.
	RequestTimeout time.Duration `mapstructure:"request_timeout"`
	// MaxOpenRequests bounds the requests held for one engine instance.
	MaxOpenRequests int `mapstructure:"max_open_requests"`
	// MaxStalls is how many of a request's stalls get a span.
	MaxStalls int `mapstructure:"max_stalls"`
	// SenderWait is how long a gateway waits for a sidecar that is silent.
	SenderWait time.Duration `mapstructure:"sender_wait"`
	// ShutdownTimeout bounds the last delivery.
	ShutdownTimeout time.Duration `mapstructure:"shutdown_timeout"`
	// Omit is for a program that reads the spans itself, and is no setting of a collector.
	Omit Omit `mapstructure:"-"`

	_ struct{} // Prevents unkeyed literals.
}

// Omit says what to leave out of the spans.
type Omit = render.Omit

// Validate implements confmap.Validator.
func (c *Config) Validate() error {
	var errs []error
	if c.RequestTimeout < time.Second || c.RequestTimeout > 24*time.Hour {
		errs = append(errs, errors.New("request_timeout: must be between 1s and 24h"))
	}
	if c.MaxOpenRequests < 1 {
		errs = append(errs, errors.New("max_open_requests: must be positive"))
	}
	if c.MaxStalls < 0 {
		errs = append(errs, errors.New("max_stalls: must not be negative"))
	}
	if c.SenderWait < 0 {
		errs = append(errs, errors.New("sender_wait: must not be negative"))
	}
	if c.ShutdownTimeout < 0 {
		errs = append(errs, errors.New("shutdown_timeout: must not be negative"))
	}
	return errors.Join(errs...)
}

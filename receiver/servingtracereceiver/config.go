package servingtracereceiver

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configoptional"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

const (
	startAtBeginning = "beginning"
	startAtEnd       = "end"
)

// Config configures the receiver. docs/configuration.md describes each setting.
type Config struct {
	// Paths lists files, and folders to search. They are not patterns.
	Paths []string `mapstructure:"paths"`
	// Storage names the extension that keeps the cursors.
	Storage *component.ID `mapstructure:"storage"`
	// StartAt says what to do with the rows that exist at the first start.
	StartAt string `mapstructure:"start_at"`
	// ServiceName replaces the engine's name as service.name.
	ServiceName string `mapstructure:"service_name"`
	// Instance joins the processes of one engine that spans hosts.
	Instance string `mapstructure:"instance"`
	// ClockOffsets are added to the times that each host recorded.
	ClockOffsets map[string]time.Duration `mapstructure:"clock_offsets"`
	// Roles says which side of a disaggregated engine each host is, where its files do not.
	Roles map[string]string `mapstructure:"roles"`
	// Socket configures the listener for MindIE's live spans.
	Socket configoptional.Optional[SocketConfig] `mapstructure:"mindie_socket"`
	// SpanAttributes lists the attributes of custom spans that may leave the files.
	SpanAttributes []string `mapstructure:"span_attributes"`
	// PollInterval is the time between looks at the files.
	PollInterval time.Duration `mapstructure:"poll_interval"`
	// Lateness is how long after its end a row may reach its file.
	Lateness time.Duration `mapstructure:"lateness"`
	// BatchRows is about how many rows go into one batch while catching up.
	BatchRows int `mapstructure:"batch_rows"`
	// ShutdownTimeout bounds the last delivery.
	ShutdownTimeout time.Duration `mapstructure:"shutdown_timeout"`

	_ struct{} // Prevents unkeyed literals.
}

// Validate implements confmap.Validator.
func (c *Config) Validate() error {
	var errs []error
	if (len(c.Paths) == 0 && !c.Socket.HasValue()) || slices.Contains(c.Paths, "") {
		errs = append(errs, errors.New("paths: name at least one file or folder, and no empty one"))
	}
	if c.StartAt != startAtBeginning && c.StartAt != startAtEnd {
		errs = append(errs, fmt.Errorf("start_at: %q is neither %q nor %q", c.StartAt, startAtBeginning, startAtEnd))
	}
	for host, offset := range c.ClockOffsets {
		if offset.Abs() > 10*365*24*time.Hour {
			errs = append(errs, fmt.Errorf("clock_offsets: that of %s is more than ten years", host))
		}
	}
	for host, role := range c.Roles {
		if role != semconv.Prefill && role != semconv.Decode {
			errs = append(errs, fmt.Errorf("roles: %q of %s is neither %q nor %q", role, host, semconv.Prefill, semconv.Decode))
		}
	}
	if c.PollInterval <= 0 {
		errs = append(errs, errors.New("poll_interval: must be positive"))
	}
	if c.Lateness < 100*time.Millisecond || c.Lateness > time.Minute {
		errs = append(errs, errors.New("lateness: must be between 100ms and 1m"))
	}
	if c.BatchRows < 1 {
		errs = append(errs, errors.New("batch_rows: must be positive"))
	}
	if c.ShutdownTimeout < 0 {
		errs = append(errs, errors.New("shutdown_timeout: must not be negative"))
	}
	return errors.Join(errs...)
}

// SocketConfig configures the listener that replaces msServiceProfiler's trace forwarder.
type SocketConfig struct {
	// Name is that of the abstract socket. MindIE knows only the default.
	Name string `mapstructure:"name"`
	// AllowedUIDs may connect, besides the collector's own user.
	AllowedUIDs []uint32 `mapstructure:"allowed_uids"`

	_ struct{} // Prevents unkeyed literals.
}

// Validate implements confmap.Validator.
func (c *SocketConfig) Validate() error {
	if c.Name == "" {
		return errors.New("name: must not be empty")
	}
	return nil
}

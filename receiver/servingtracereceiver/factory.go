package servingtracereceiver

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/receiver"

	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/metadata"
)

// NewFactory returns the factory of the serving_trace receiver.
func NewFactory() receiver.Factory {
	return receiver.NewFactory(metadata.Type, createDefaultConfig, receiver.WithTraces(createTraces, metadata.TracesStability))
}

func createDefaultConfig() component.Config {
	return &Config{
		StartAt:         startAtBeginning,
		Socket:          configoptional.Default(SocketConfig{Name: "OTLP_SOCKET"}),
		PollInterval:    750 * time.Millisecond,
		Lateness:        time.Second,
		BatchRows:       4096,
		ShutdownTimeout: 10 * time.Second,
	}
}

func createTraces(_ context.Context, settings receiver.Settings, config component.Config, next consumer.Traces) (receiver.Traces, error) {
	return newReceiver(settings, config.(*Config), next)
}

package servingtracereceiver

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.uber.org/zap"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

// environmentAttributes returns what OTEL_SERVICE_NAME and OTEL_RESOURCE_ATTRIBUTES add to the derived spans' resource.
func environmentAttributes(config *Config, logger *zap.Logger) []attribute.KeyValue {
	found, err := resource.New(context.Background(), resource.WithFromEnv())
	if err != nil {
		logger.Warn("Left out a part of OTEL_RESOURCE_ATTRIBUTES", zap.Error(err))
	}
	applies := func(kv attribute.KeyValue) bool {
		key := string(kv.Key)
		if key == semconv.ServiceName {
			return config.ServiceName == "" && kv.Value.AsString() != ""
		}
		// The recording says these. One name for all hosts would merge them in every summary.
		return key != semconv.HostName && !strings.HasPrefix(key, semconv.Engine)
	}
	kept, _ := found.Set().Filter(applies)
	return kept.ToSlice()
}

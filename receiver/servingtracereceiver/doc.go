//go:generate go tool mdatagen metadata.yaml

// Package servingtracereceiver reads LLM servers' trace files, as they grow and
// without disturbing their writer, and emits engine-neutral events for the
// serving_trace processor.
package servingtracereceiver

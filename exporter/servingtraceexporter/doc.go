//go:generate go tool mdatagen metadata.yaml

// Package servingtraceexporter sends spans to Jaeger or any OTLP back end, with
// defaults that lose nothing.
package servingtraceexporter

//go:generate go tool mdatagen metadata.yaml

// Package servingtraceprocessor derives each request's and each step's trace
// from the serving_trace receiver's events. Other spans pass through.
package servingtraceprocessor

// Package integration holds the tests that run the receiver and the processor
// together, on recordings and on constructed rows.
package integration

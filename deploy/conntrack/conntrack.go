// Package conntrack takes the place of github.com/mwitkow/go-conntrack in the collector's
// build, with the four functions that Prometheus's HTTP client calls. They dial without tracking.
//
// The prometheus exporter imports that client and never uses it. The real package brings
// in HTML templates, which call methods by name, so the linker would have to keep every
// exported method in the binary. That costs a running sidecar about 10 MB.
package conntrack

import (
	"context"
	"net"
)

// Dial opens a connection.
type Dial = func(ctx context.Context, network, address string) (net.Conn, error)

// Option is the way to dial, or nil.
type Option Dial

// DialWithDialContextFunc replaces the default way to dial.
func DialWithDialContextFunc(dial Dial) Option { return dial }

// DialWithTracing has no effect.
func DialWithTracing() Option { return nil }

// DialWithName has no effect.
func DialWithName(string) Option { return nil }

// NewDialContextFunc returns the way to dial that the options give.
func NewDialContextFunc(options ...Option) Dial {
	for _, option := range options {
		if option != nil {
			return option
		}
	}
	return new(net.Dialer).DialContext
}

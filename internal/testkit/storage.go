package testkit

import (
	"context"
	"sync"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/extension/xextension/storage"
)

// StorageID is the name under which a Host offers its storage.
var StorageID = component.MustNewID("memory")

// Host is a collector with a storage extension in memory. It is safe for concurrent use.
type Host struct {
	component.StartFunc
	component.ShutdownFunc
	// BeforeWrite, if set, can fail a write.
	BeforeWrite func() error

	mutex    sync.Mutex
	Data     map[string][]byte
	statuses []componentstatus.Status
}

// NewHost returns a host with empty storage.
func NewHost() *Host { return &Host{Data: map[string][]byte{}} }

// GetExtensions implements component.Host.
func (h *Host) GetExtensions() map[component.ID]component.Component {
	return map[component.ID]component.Component{StorageID: h}
}

// Report implements componentstatus.Reporter.
func (h *Host) Report(event *componentstatus.Event) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.statuses = append(h.statuses, event.Status())
}

// Statuses returns what the components have reported.
func (h *Host) Statuses() []componentstatus.Status {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.statuses
}

// GetClient implements storage.Extension.
func (h *Host) GetClient(_ context.Context, kind component.Kind, _ component.ID, _ string) (storage.Client, error) {
	return client{host: h, prefix: kind.String() + "/"}, nil
}

type client struct {
	storage.Client
	host   *Host
	prefix string
}

func (c client) Get(_ context.Context, key string) ([]byte, error) {
	c.host.mutex.Lock()
	defer c.host.mutex.Unlock()
	return c.host.Data[c.prefix+key], nil
}

func (c client) Batch(_ context.Context, operations ...*storage.Operation) error {
	c.host.mutex.Lock()
	defer c.host.mutex.Unlock()
	if c.host.BeforeWrite != nil {
		if err := c.host.BeforeWrite(); err != nil {
			return err
		}
	}
	for _, op := range operations {
		if op.Type == storage.Delete {
			delete(c.host.Data, c.prefix+op.Key)
		} else {
			c.host.Data[c.prefix+op.Key] = op.Value
		}
	}
	return nil
}

func (client) Close(context.Context) error { return nil }

package state

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	bolterrors "go.etcd.io/bbolt/errors"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.uber.org/zap"
)

// Owner is the component whose state a store holds.
type Owner struct {
	Kind   component.Kind
	ID     component.ID
	Logger *zap.Logger
}

// New returns the store that a storage extension keeps for a component, or nil if no
// extension is named. Call Open before use.
func New(host component.Host, extension *component.ID, owner Owner) (*Store, error) {
	if extension == nil {
		return nil, nil
	}
	provider, ok := host.GetExtensions()[*extension].(storage.Extension)
	if !ok {
		return nil, fmt.Errorf("storage: %q is not a storage extension listed under service::extensions", extension)
	}
	return &Store{provider: provider, owner: owner, file: stateFileOf(provider, owner.Kind, owner.ID)}, nil
}

// Open gives every record, by name, to restore. State of format 2 is migrated first.
//
// State that cannot be used is set aside, since a sidecar that does not start takes its pod out of
// service. That includes records for which restore returns ErrDamaged or ErrNewer. It is then called
// again without any records, and must forget what it took from the first call.
func (s *Store) Open(ctx context.Context, migrate Migration, restore func(map[string]Record) error) error {
	if s == nil {
		return restore(nil)
	}
	var err error
	if s.file != "" {
		err = s.file.beginOpening()
		defer s.file.endOpening()
	}
	load := func() error { return s.load(ctx, migrate, restore) }
	if err == nil {
		err = recovering(load)
	}
	if !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrNewer) {
		return err
	}
	if err := s.setAside(ctx, err); err != nil {
		return err
	}
	s.wasSetAside = true
	return load()
}

func (s *Store) connect(ctx context.Context) (err error) {
	if s.client != nil {
		return nil
	}
	client, err := s.provider.GetClient(ctx, s.owner.Kind, s.owner.ID, "")
	switch {
	case isLocked(err):
		return fmt.Errorf("storage: the state of %[1]s is in use. Either another collector has the same storage directory, "+
			"or this one lists %[1]s in two pipelines; each pipeline needs its own, such as %[2]s/second", s.owner.ID, s.owner.ID.Type())
	case err != nil:
		return fmt.Errorf("storage: %w", err)
	}
	s.client = client
	return nil
}

func isLocked(err error) bool { return errors.Is(err, bolterrors.ErrTimeout) }

// setAside leaves the storage empty, and says so.
func (s *Store) setAside(ctx context.Context, cause error) error {
	const message = "The stored state cannot be used, so this component starts afresh. See 'What a fault costs' in the docs"
	if s.file == "" {
		// Other extensions have nowhere to put it.
		if errors.Is(cause, ErrNewer) || s.client == nil {
			return fmt.Errorf("%w; upgrade, or give the component another storage", cause)
		}
		s.owner.Logger.Error(message, zap.Error(cause))
		return s.client.Batch(ctx, storage.DeleteOperation(indexKey))
	}
	s.abandon(ctx)
	if s.owner.Kind == component.KindProcessor {
		// If this fails, only the requests that were open are lost.
		cause = errors.Join(cause, s.file.rewindReceivers(s.owner.ID.Type()))
	}
	path, err := s.file.setAside(cause)
	if err != nil {
		return fmt.Errorf("%w, and cannot be set aside: %w", cause, err)
	}
	s.owner.Logger.Error(message, zap.Error(cause), zap.String("kept_as", path))
	return nil
}

// abandon closes a file that is given up, if it can. After a panic, bbolt may hold its lock for good.
func (s *Store) abandon(ctx context.Context) {
	client, closed := s.client, make(chan error, 1)
	if s.client = nil; client == nil {
		return
	}
	go func() { closed <- recovering(func() error { return client.Close(ctx) }) }()
	select {
	case <-closed:
	case <-time.After(time.Second):
	}
}

// recovering turns a panic or a memory fault into ErrDamaged: that is how bbolt meets a damaged page.
func recovering(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = Damaged(fmt.Sprint(cause))
		}
	}()
	return read()
}

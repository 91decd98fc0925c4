package state

import (
	"context"
	"slices"
)

// Load returns every record by name. It must come before the first Save.
// State of format 2 is migrated first, in one transaction.
func (s *Store) Load(ctx context.Context, migrate Migration) (map[string]Record, error) {
	records := map[string]Record{}
	if s == nil {
		return records, nil
	}
	names, err := s.loadIndex(ctx, migrate)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if records[name], err = s.loadRecord(ctx, name); err != nil {
			return nil, err
		}
	}
	return records, nil
}

func (s *Store) loadIndex(ctx context.Context, migrate Migration) (names []string, err error) {
	index, err := s.client.Get(ctx, indexKey)
	switch {
	case err != nil:
		return nil, err
	case index == nil:
		// An empty index tells the next start that there was one before it.
		s.fresh = true
		var w write
		w.set(indexKey, names)
		return nil, w.commit(ctx, s.client)
	case len(index) > 0 && index[0] == gobVersion:
		if err := Part(index).DecodeFormat2(&names); err != nil {
			return nil, err
		}
		return names, s.migrate(ctx, names, migrate)
	}
	err = Part(index).Decode(&names)
	return names, err
}

func (s *Store) migrate(ctx context.Context, names []string, migrate Migration) error {
	var w write
	for _, name := range names {
		old, err := s.client.Get(ctx, recordKey(name))
		if err != nil {
			return err
		}
		changes, err := migrate(old)
		if err != nil {
			return err
		}
		w.set(recordKey(name), w.change(name, nil, changes))
	}
	w.set(indexKey, names)
	return w.commit(ctx, s.client)
}

func (s *Store) loadRecord(ctx context.Context, name string) (Record, error) {
	list, err := s.client.Get(ctx, recordKey(name))
	if err != nil {
		return nil, err
	}
	var parts []string
	if err := Part(list).Decode(&parts); err != nil {
		return nil, err
	}
	record := make(Record, len(parts))
	for _, part := range parts {
		if record[part], err = s.client.Get(ctx, partKey(name, part)); err != nil {
			return nil, err
		}
	}
	slices.Sort(parts)
	s.parts[name] = parts
	return record, nil
}

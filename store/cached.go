package store

import (
	"context"
	"encoding/binary"

	"github.com/grantworker/grantworker/grants"
)

// A cached backpack starts with the version of the catalog that described it.
const versionBytes = 4

// CachedBackpack returns what render makes of a user's backpack, from the cache
// if it can. The bytes are what is cached, so render must be the same on every call.
func (s *Store) CachedBackpack(ctx context.Context, uid string, render func(Backpack, *grants.Rules) ([]byte, error)) ([]byte, error) {
	load := func(ctx context.Context) ([]byte, error) {
		var (
			b     Backpack
			rules *grants.Rules
		)
		err := s.pipeline(ctx, txOptions{access: snapshot}, func(ctx context.Context, t *tx) error {
			t.queueBackpackRead(uid, &b)
			err := t.flush(ctx)
			rules = t.rules
			return err
		})
		if err != nil {
			return nil, err
		}
		page, err := render(b, rules)
		return append(binary.BigEndian.AppendUint32(nil, uint32(rules.CatalogVersion)), page...), err
	}
	entry, err := s.cache.Get(ctx, uid, load)
	if err == nil && (len(entry) < versionBytes || int32(binary.BigEndian.Uint32(entry)) < s.KnownRules().CatalogVersion) {
		// Whoever applied the catalog could not reach the cache.
		s.cache.Invalidate(ctx, uid)
		entry, err = load(ctx)
	}
	if err != nil {
		return nil, err
	}
	return entry[versionBytes:], nil
}

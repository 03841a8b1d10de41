package report

import (
	"context"
	"encoding/binary"

	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// A cached backpack starts with the version of the catalog that described it.
const versionBytes = 4

// CachedBackpack returns what render makes of a user's backpack, from the cache
// if it can. The bytes are what is cached, so render must be the same on every call.
func CachedBackpack(ctx context.Context, s *store.Store, uid string, render func(Backpack, *catalog.Rules) ([]byte, error)) ([]byte, error) {
	load := func(ctx context.Context) ([]byte, error) {
		var (
			b     Backpack
			rules *catalog.Rules
		)
		err := s.DB.Read(ctx, func(t *pg.Tx) error {
			queueBackpackRead(t, uid, &b)
			err := t.Flush()
			rules = t.Rules
			return err
		})
		if err != nil {
			return nil, err
		}
		page, err := render(b, rules)
		return append(binary.BigEndian.AppendUint32(nil, uint32(rules.CatalogVersion)), page...), err
	}
	entry, err := s.DB.Cache.Get(ctx, uid, load)
	if err == nil && (len(entry) < versionBytes || int32(binary.BigEndian.Uint32(entry)) < s.KnownRules().CatalogVersion) {
		// Whoever applied the catalog could not reach the cache.
		s.DB.Cache.Invalidate(ctx, uid)
		entry, err = load(ctx)
	}
	if err != nil {
		return nil, err
	}
	return entry[versionBytes:], nil
}

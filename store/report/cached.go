package report

import (
	"cmp"
	"context"
	"encoding/binary"
	"time"

	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// A cached backpack starts with the version of the catalog that described it, and the time
// at which its first units end. An empty one stands for a backpack that ends too soon to be kept.
const versionBytes, headerBytes = 4, 4 + 8

var never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// CachedBackpack returns what render makes of a user's backpack, from the cache
// if it can. The bytes are what is cached, so render must be the same on every call.
//
// No backpack is kept that might outlive some of its units. That compares the cache's
// TTL with two times of the database, so no other clock has to be right.
func CachedBackpack(ctx context.Context, s *store.Store, uid string, render func(Backpack, *catalog.Rules) ([]byte, error)) ([]byte, error) {
	load := func(ctx context.Context) (entry []byte, lasts time.Duration, err error) {
		var (
			b     Backpack
			state pg.State
		)
		err = s.DB.Read(ctx, func(t *pg.Tx) error {
			queueBackpackRead(t, uid, &b)
			err := t.Flush()
			state = t.State
			return err
		})
		if err != nil {
			return nil, 0, err
		}
		page, err := render(b, state.Rules)
		end := cmp.Or(b.nextEnd, never)
		entry = binary.BigEndian.AppendUint32(nil, uint32(state.Rules.CatalogVersion))
		entry = binary.BigEndian.AppendUint64(entry, uint64(end.UnixMicro()))
		return append(entry, page...), end.Sub(state.Now), err
	}
	var own []byte
	entry, err := s.DB.Cache.Get(ctx, uid, func(ctx context.Context) (_ []byte, err error) {
		var lasts time.Duration
		if own, lasts, err = load(ctx); lasts <= s.DB.Cache.TTL() {
			return nil, err
		}
		return own, err
	})
	switch {
	case err != nil:
	case own != nil:
		entry = own
	case len(entry) == 0:
		entry, _, err = load(ctx) // Another caller's load may have begun before the end.
	case outdated(s, entry):
		s.DB.Cache.Invalidate(ctx, uid)
		entry, _, err = load(ctx)
	}
	if err != nil {
		return nil, err
	}
	return entry[headerBytes:], nil
}

// outdated catches an apply that could not reach the cache, and a database whose clock has
// jumped. It also refuses the earlier release's entries, which have JSON in place of the time.
func outdated(s *store.Store, entry []byte) bool {
	if len(entry) < headerBytes || entry[versionBytes] == '{' {
		return true
	}
	version, end := int32(binary.BigEndian.Uint32(entry)), time.UnixMicro(int64(binary.BigEndian.Uint64(entry[versionBytes:])))
	return version < s.KnownRules().CatalogVersion || !end.After(s.DB.KnownTime())
}

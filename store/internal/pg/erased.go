package pg

import (
	"fmt"
	"slices"

	"github.com/grantworker/grantworker/grants/erasure"
)

// erasedPage is the most hashes that one statement reads. Each page is kept, so
// a transaction that runs out of time leaves less for the next.
const erasedPage = 50_000

// erasures describes the table of that name.
type erasures struct {
	key            string
	version, count int64
}

// knownErasures are the table's rows up to a version.
type knownErasures struct {
	set     *erasure.Set
	key     string
	version int64
}

// KnownErased returns the erased users as an earlier transaction found them, without asking Postgres.
func (t *Tx) KnownErased() *erasure.Set { return t.db.erased.Load().set }

// Erased sends what is queued, and returns the erased users. They cannot change during a [Shared] transaction.
func (t *Tx) Erased() (set *erasure.Set, err error) {
	if err := t.Flush(); err != nil || t.erased != nil {
		return t.erased, err
	}
	want := t.erasures
	if known := t.db.erased.Load(); known.key == want.key && known.version <= want.version {
		set, err = t.readErased(known)
	}
	// After a restore from backup, what is known may be more than there is.
	if err == nil && (set == nil || int64(set.Len()) != want.count) {
		empty := &knownErasures{set: erasure.NewSet([]byte(want.key)), key: want.key}
		t.db.erased.Store(empty)
		set, err = t.readErased(empty)
	}
	if err == nil && int64(set.Len()) != want.count {
		err = fmt.Errorf("the table erasures has %d rows of %d, so erased users could come back; restore the missing rows from a backup", set.Len(), want.count)
	}
	if err == nil {
		t.erased = set
	}
	return set, err
}

func (t *Tx) readErased(known *knownErasures) (*erasure.Set, error) {
	hashes := func(joined []byte) (all []erasure.Hash) {
		for h := range slices.Chunk(joined, len(erasure.Hash{})) {
			all = append(all, erasure.Hash(h))
		}
		return all
	}
	for known.version < t.erasures.version {
		next := &knownErasures{key: known.key}
		var users, contested []byte
		t.QueueRows(`
			select coalesce(max(version), $2), string_agg(hash, '') filter (where not contested), string_agg(hash, '') filter (where contested)
			from (select * from grantworker.erasures where version > $1 and version <= $2 order by version limit $3) page`,
			[]any{known.version, t.erasures.version, erasedPage}, []any{&next.version, &users, &contested}, nil)
		if err := t.send(); err != nil {
			return nil, err
		}
		next.set, known = known.set.With(hashes(users), hashes(contested)), next
		t.db.erased.Store(known)
	}
	return known.set, nil
}

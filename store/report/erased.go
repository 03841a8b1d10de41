package report

import (
	"cmp"
	"context"
	"slices"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/ledger"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// EventReceipts returns the entry of each of up to a few thousand events, or nil. An erased
// user's entry has the ids that its event names, so that the two can be compared.
func EventReceipts(ctx context.Context, s *store.Store, events []grants.Event) ([]*decide.Entry, error) {
	entries := make([]*decide.Entry, len(events))
	err := s.DB.Read(ctx, func(t *pg.Tx) error {
		stored, err := asStored(t, events)
		if err != nil {
			return err
		}
		boundaries, facts := make([]grants.Boundary, len(stored)), decide.NewFacts()
		for i := range stored {
			boundaries[i] = t.Rules.Boundary(&stored[i])
		}
		ledger.QueueRead(t, decide.Needs{Entries: slices.SortedFunc(slices.Values(boundaries), grants.Boundary.Compare)}, facts)
		err = t.Flush()
		for i, b := range boundaries {
			entries[i] = facts.Entries[b].AsSent(&stored[i])
		}
		return err
	})
	return entries, err
}

// asStored returns the events with the ids that the ledger has for them now.
func asStored(t *pg.Tx, events []grants.Event) ([]grants.Event, error) {
	b := decide.Batch{Events: events}
	set, err := t.Erased()
	if err != nil || !b.Concerns(set) {
		return events, err
	}
	b, _, err = ledger.Translate(t, set, b, 0)
	for i := range b.Translated {
		b.Events[i] = events[i]
	}
	return b.Events, err
}

// Orders returns the whole entry of each of a source's ids, or nil. An id that erasure has hashed is found too.
func Orders(ctx context.Context, s *store.Store, source catalog.Source, ids []string) (entries []*decide.Entry, err error) {
	err = s.DB.Read(ctx, func(t *pg.Tx) (err error) {
		entries, err = readEitherForm(t, source, ids)
		return err
	})
	return entries, err
}

func readEitherForm(t *pg.Tx, source catalog.Source, ids []string) ([]*decide.Entry, error) {
	set, err := t.Erased()
	if err != nil {
		return nil, err
	}
	plain := pg.Column(ids, func(id string) grants.Boundary { return grants.Boundary{Source: source.Number, BusinessID: id} })
	hidden, facts := slices.Clone(plain), decide.NewFacts()
	for i, id := range ids {
		if set.Len() > 0 {
			hidden[i].BusinessID = set.HiddenID(source.Name, id)
		}
	}
	ledger.QueueRead(t, decide.Needs{Entries: inOrder(slices.Concat(plain, hidden))}, facts)
	err = t.Flush()
	entries := make([]*decide.Entry, len(ids))
	for i := range entries {
		entries[i] = cmp.Or(facts.Entries[plain[i]], facts.Entries[hidden[i]])
	}
	return entries, err
}

// storedID returns the id under which the ledger has a boundary, which erasure may have changed.
func storedID(t *pg.Tx, source, id string) (string, error) {
	set, err := t.Erased()
	if err != nil || set.Len() == 0 || t.Rules.Source(source) == nil {
		return id, err
	}
	entries, err := readEitherForm(t, *t.Rules.Source(source), []string{id})
	if err != nil || entries[0] == nil {
		return id, err
	}
	return entries[0].BusinessID, nil
}

// Erasure says that a user was erased.
type Erasure struct {
	Pseudonym string
	// Unfinished means that it is under way, or was cut short.
	Unfinished bool
}

// readErasure returns nil for a user who was not erased.
func readErasure(t *pg.Tx, uid string) (*Erasure, error) {
	set, err := t.Erased()
	if err != nil || set.User(uid) == uid {
		return nil, err
	}
	e := &Erasure{Pseudonym: set.User(uid)}
	t.QueueRows(`select unfinished from grantworker.erasures where hash = $1 and not contested`, []any{new(set.Hash(uid))[:]}, []any{&e.Unfinished}, nil)
	return e, t.Flush()
}

// Package report holds everything that only reads: backpacks, histories, parked
// events, the overview and the audit. A read-only role will do for all of it.
package report

import (
	"context"
	"slices"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/ledger"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Receipts returns the entries that exist for up to a few thousand boundaries.
func Receipts(ctx context.Context, s *store.Store, boundaries []grants.Boundary) (map[grants.Boundary]*decide.Entry, error) {
	facts := decide.NewFacts()
	err := s.DB.Read(ctx, func(t *pg.Tx) error {
		ledger.QueueRead(t, decide.Needs{Entries: slices.SortedFunc(slices.Values(boundaries), grants.Boundary.Compare)}, facts)
		return nil
	})
	return facts.Entries, err
}

// readBoundary sends what is queued, and reads a boundary's whole entry and its
// message. Either may be nil, and the source need not be declared.
func readBoundary(t *pg.Tx, source, id string) (entry *decide.Entry, message *decide.Message, err error) {
	var needs decide.Needs
	boundary, facts := grants.Boundary{BusinessID: id}, decide.NewFacts()
	if known := t.Rules.Source(source); known != nil {
		boundary.Source = known.Number
		needs.Entries = []grants.Boundary{boundary}
	}
	if source == grants.TypeLike {
		needs.Messages = []string{id}
	}
	ledger.QueueRead(t, needs, facts)
	err = t.Flush()
	if m, liked := facts.Messages[id]; liked {
		message = &m
	}
	return facts.Entries[boundary], message, err
}

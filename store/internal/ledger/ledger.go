// Package ledger is the SQL on both sides of a decision: it reads the facts that
// package decide needs, and writes the plan that it makes.
//
// Reads lock nothing but the rows that a request changes. Instead every write is
// guarded: by a unique index, by a check on a cap or a stock, or by a row count. If
// another transaction got in between, a guard fails and the caller decides again.
//
// To avoid deadlocks, transactions take the rules' lock first, and then write in
// this order, each table in the order of its keys: parked events, new lines, changed
// lines, messages, likes, users, passes, holdings, worn badges, stock. The rows that are locked earlier, by requests and releases, are
// taken without waiting.
//
// Each look-up is a lateral subquery that ends in a limit or "offset 0". That pins
// its plan to one index probe for each key, however small the table once was.
// Conditions on other indexed columns stay outside it, or their index may be chosen.
package ledger

import (
	"slices"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Read returns the facts that some commands need under the current rules. Unless maxLines
// is 0, a read of more lines than that fails.
func Read(t *pg.Tx, maxLines int, needs func(*catalog.Rules, *decide.Facts) decide.Needs) (facts *decide.Facts, err error) {
	read := func(needs decide.Needs) error {
		needs.MaxLines = maxLines
		QueueRead(t, needs, facts)
		return readDismissedIDs(t, needs, facts)
	}
	// The first try assumes the rules last seen, so that it can travel with BEGIN.
	for assumed := (*catalog.Rules)(nil); assumed != t.Rules; {
		assumed, facts = t.Rules, decide.NewFacts()
		if err := read(needs(assumed, facts)); err != nil {
			return nil, err
		}
	}
	if facts.Erased, err = t.Erased(); err != nil {
		return nil, err
	}
	facts.Now, facts.Recounted, facts.ReadMore = t.Now, t.Recounted, read
	return facts, t.NeedCatalog()
}

// QueueRead queues the reads that add to facts what needs lists, except for dismissals.
func QueueRead(t *pg.Tx, needs decide.Needs, facts *decide.Facts) {
	queuePassesRead(t, needs.Passes, facts)
	// Balances come early. Once their rows are locked, what is read next about the
	// same users' requests and names can no longer change.
	queueBalancesRead(t, needs, facts)
	queueNamesRead(t, needs.Renames, facts)
	queueEntriesRead(t, needs.Receipts, false, 0, facts)
	queueEntriesRead(t, needs.Entries, true, needs.MaxLines, facts)
	queueClaimantsRead(t, needs.Refunds, facts)
	queueLikesRead(t, needs, facts)
	queueContentsRead(t, needs.Bundles, facts)
	queueSharesRead(t, needs.Shares, facts)
	queueStockRead(t, needs.Stock, facts)
}

// QueueWrite queues the writes of a plan, except for [QueueStock].
func QueueWrite(t *pg.Tx, plan *decide.Plan, facts *decide.Facts) {
	slices.SortFunc(plan.Entries, func(a, b *decide.Entry) int { return a.Compare(b.Boundary) })
	added, changed := records(plan)
	queueUnreadCheck(t, facts.Unread, added)
	queueNewLines(t, added)
	queueChangedLines(t, changed)
	queueFigures(t, plan, facts.Now)
	queueRecountNotes(t, plan.Changes)
	queueLikes(t, plan)
	queueNames(t, plan)
	queuePasses(t, plan, facts)
	queueShares(t, plan)
	queueWakeRefunded(t, plan.Entries, facts.AnyParked || plan.Parks())
	queueWakeWaiting(t, plan.Entries)
}

func businessID(b grants.Boundary) string { return b.BusinessID }

// Package ledger is the SQL on both sides of a decision: it reads the facts that
// package decide needs, and writes the plan that it makes.
//
// Reads lock nothing but the rows that a request changes. Instead every write is
// guarded: by a unique index, by a check on a cap or a stock, or by a row count. If
// another transaction got in between, a guard fails and the caller decides again.
//
// To avoid deadlocks, transactions take the rules' lock first, and then write in
// this order, each table in the order of its keys: parked events, new lines, changed
// receipts, changed backpack rows, messages, likes, users, holdings, worn badges,
// stock. The rows that are locked earlier, by requests and releases, are
// taken without waiting.
//
// Each look-up is a lateral subquery that ends in a limit or "offset 0". That pins
// its plan to one index probe for each key, however small the table once was.
// Conditions on other indexed columns stay outside it, or their index may be chosen.
package ledger

import (
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Read returns the facts that some commands need under the current rules.
func Read(t *pg.Tx, needs func(*catalog.Rules) decide.Needs) (facts *decide.Facts, err error) {
	// The first try assumes the rules last seen, so that it can travel with BEGIN.
	for assumed := (*catalog.Rules)(nil); assumed != t.Rules; {
		assumed, facts = t.Rules, decide.NewFacts()
		QueueRead(t, needs(assumed), facts)
		if err := t.Flush(); err != nil {
			return nil, err
		}
	}
	facts.Now = t.Now
	return facts, t.NeedCatalog()
}

// QueueRead queues the reads that add to facts what needs lists.
func QueueRead(t *pg.Tx, needs decide.Needs, facts *decide.Facts) {
	// Balances come first. Once their rows are locked, what is read next about the
	// same users' requests and names can no longer change.
	queueBalancesRead(t, needs, facts)
	queueNamesRead(t, needs.Renames, facts)
	queueEntriesRead(t, needs.Receipts, false, 0, facts)
	queueEntriesRead(t, needs.Entries, true, needs.MaxLines, facts)
	queueDismissedIDsRead(t, needs, facts)
	queueClaimantsRead(t, needs.Refunds, facts)
	queueLikesRead(t, needs, facts)
	queueHoldingsRead(t, needs.Holdings, facts)
	queueStockRead(t, needs.Stock, facts)
}

// QueueWrite queues the writes of a plan, except for [QueueStock].
func QueueWrite(t *pg.Tx, plan *decide.Plan) {
	entries := sorted(plan.Entries)
	lines := newLines(entries)
	queueLines(t, lines)
	queueReceiptChanges(t, entries)
	queueRowChanges(t, plan.Drawn)
	queueRecountNotes(t, lines)
	queueLikes(t, plan)
	queueNames(t, plan)
	queueHoldings(t, plan)
	queueWakeRefunded(t, entries)
}

func businessID(b grants.Boundary) string { return b.BusinessID }

package ledger

import (
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/grants/erasure"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// ReadBatch is [Read] for a batch. It returns the batch as it is to be decided, with erased
// users' commands translated. Unless writes is set, it leaves out takeovers. With a guesser, a
// plan made from the facts holds only once [QueueWrite]'s statements have passed.
func ReadBatch(t *pg.Tx, b decide.Batch, maxLines int, writes bool, guesser *Guesser) (decide.Batch, *decide.Facts, error) {
	needs := func(rules *catalog.Rules, facts *decide.Facts) decide.Needs { return guesser.needs(b, rules, facts) }
	// The first try assumes the erased users last seen, so that it can travel with BEGIN.
	if assumed := t.KnownErased(); !b.Concerns(assumed) {
		facts, err := Read(t, maxLines, needs)
		if err != nil || facts.Erased == assumed || !b.Concerns(facts.Erased) {
			return b, facts, err
		}
	}
	set, err := t.Erased()
	if err != nil {
		return b, nil, err
	}
	b, takeovers, err := Translate(t, set, b, maxLines)
	if err != nil {
		return b, nil, err
	}
	if writes {
		queueTakeovers(t, takeovers)
	}
	facts, err := Read(t, maxLines, needs)
	return b, facts, err
}

// Translate returns a copy of the batch in which no command names a user of the set.
// The transaction must have been flushed.
func Translate(t *pg.Tx, set *erasure.Set, b decide.Batch, maxLines int) (decide.Batch, []decide.Takeover, error) {
	facts := decide.NewFacts()
	translation := decide.Translation{Rules: t.Rules, Set: set, Entries: facts.Entries}
	if needs := translation.Needs(b); len(needs.Entries) > 0 {
		t.QueueRows(`select exists (select from grantworker.erasures where unfinished)`, nil, []any{&translation.Unfinished}, nil)
		queueEntriesRead(t, needs.Entries, true, maxLines, facts)
	}
	if err := t.Flush(); err != nil {
		return b, nil, err
	}
	b = translation.Apply(b)
	return b, translation.Takeovers, nil
}

// queueTakeovers fails the transaction if one of the entries has changed since it was read.
func queueTakeovers(t *pg.Tx, takeovers []decide.Takeover) {
	for _, o := range takeovers {
		t.Queue(`
			with changed as (
				update grantworker.ledger set business_id = $3, uid = $4,
					refund_id = grantworker.pseudonym((select erasure_key from grantworker.rules where only_row), refund_id)
				where business_id = $1 and source = $2 and length(uid) = 0 returning last_line)
			select grantworker.expect_rows(count(*), $5), grantworker.expect_rows(max(last_line) + 1, $5) from changed`,
			o.BusinessID, o.Source, o.NewID, o.Pseudonym, int64(o.LineCount))
	}
}

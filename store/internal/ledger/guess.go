package ledger

import (
	"hash/maphash"
	"slices"
	"sync"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Each half of a [Guesser]'s memory has filterWords words and takes filterKeys boundaries.
// About one new boundary in a hundred then passes for a known one, and is read needlessly.
const filterWords, filterKeys = 1 << 17, 400_000

// Guesser guesses that a boundary which this replica has not met lately has no receipt. A new
// order then costs one look-up in the primary key, for its insert, instead of two. Nothing
// rests on a guess: a wrong one fails a guard, and the next try reads what it has now met.
type Guesser struct {
	// TrustAfter is how many guesses in a row must have been right before any is relied on.
	// It keeps the cost of wrong ones low where copies of an event reach several replicas.
	TrustAfter int
	// Fewest is how many probes are worth the risk of deciding a batch twice.
	Fewest int

	mu   sync.Mutex
	seed maphash.Seed
	// met is a Bloom filter in two halves, of which the older is emptied when the newer is full.
	met          [filterWords][2]uint64
	newer, added int
	rightInARow  int
}

// NewGuesser returns one that has met nothing.
func NewGuesser() *Guesser {
	return &Guesser{TrustAfter: 10_000, Fewest: 256, seed: maphash.MakeSeed()}
}

// needs is [decide.Batch.Needs], and notes in the facts which of the receipts should be absent.
// Once guesses have proved right, it moves those out of what is read. A nil Guesser guesses nothing.
func (g *Guesser) needs(batch decide.Batch, rules *catalog.Rules, facts *decide.Facts) decide.Needs {
	needs := batch.Needs(rules, facts)
	if g == nil {
		return needs
	}
	// Hashing first leaves a tight loop, in which the CPU waits for many words of the filter at once.
	hashes := pg.Column(needs.Receipts, g.hash)
	g.mu.Lock()
	defer g.mu.Unlock()
	for i := range batch.Events {
		if batch.IsBusy(i) { // Someone is writing its receipt just now.
			g.meet(g.hash(rules.Boundary(&batch.Events[i])))
		}
	}
	for _, b := range needs.Entries { // A refund writes a receipt too.
		g.meet(g.hash(b))
	}
	met := pg.Column(hashes, g.meet)
	var known []grants.Boundary
	facts.Guessed = make([]grants.Boundary, 0, len(needs.Receipts))
	for i, b := range needs.Receipts {
		if met[i] {
			known = append(known, b)
		} else {
			facts.Guessed = append(facts.Guessed, b)
		}
	}
	if g.rightInARow >= g.TrustAfter && len(facts.Guessed) >= g.Fewest {
		needs.Receipts, facts.Unread = known, facts.Guessed
	}
	return needs
}

func (g *Guesser) hash(b grants.Boundary) uint64 { return maphash.Comparable(g.seed, b) }

// meet remembers a boundary's hash, as four bits of one word, and reports whether it had been met before.
func (g *Guesser) meet(hash uint64) bool {
	word, bits := &g.met[hash>>24%filterWords], uint64(1)<<(hash&63)|1<<(hash>>6&63)|1<<(hash>>12&63)|1<<(hash>>18&63)
	if word[g.newer]&bits == bits {
		return true
	}
	word[g.newer] |= bits
	before := word[1-g.newer]&bits == bits
	if g.added++; g.added == filterKeys {
		g.newer, g.added = 1-g.newer, 0
		for i := range g.met {
			g.met[i][g.newer] = 0
		}
	}
	return before
}

// Learn takes note of how a transaction's guesses turned out. A read shows that. Without one,
// any lost race counts as a wrong guess.
func (g *Guesser) Learn(facts *decide.Facts, err error) {
	if g == nil {
		return
	}
	wrong := len(facts.Unread) > 0 && pg.Classify(err) == pg.Raced ||
		len(facts.Unread) == 0 && slices.ContainsFunc(facts.Guessed, func(b grants.Boundary) bool { return facts.Entries[b] != nil })
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.rightInARow += len(facts.Guessed); wrong {
		g.rightInARow = 0
	}
}

// queueUnreadCheck fails the transaction if a receipt that was not read is there after all. For
// those that the plan inserts, the primary key does that. Both lists must be in order.
func queueUnreadCheck(t *pg.Tx, unread []grants.Boundary, added []record) {
	var unguarded []grants.Boundary
	for _, b := range unread {
		for len(added) > 0 && added[0].Boundary.Compare(b) < 0 {
			added = added[1:]
		}
		if len(added) == 0 || added[0].Place != (decide.Place{Boundary: b}) {
			unguarded = append(unguarded, b)
		}
	}
	if len(unguarded) > 0 {
		t.Queue(`
			select grantworker.expect_rows(count(*), 0) from unnest($1::text[], $2::integer[]) b (id, source), lateral (
				select from grantworker.ledger where business_id = b.id and source = b.source order by business_id, source, line limit 1) found`,
			pg.Column(unguarded, businessID), pg.Column(unguarded, func(b grants.Boundary) int32 { return b.Source }))
	}
}

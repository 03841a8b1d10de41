package store

import (
	"context"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/internal/ledger"
	"github.com/grantworker/grantworker/store/internal/pg"
	"github.com/grantworker/grantworker/store/lock"
)

// Batch is what one transaction settles: events, requests, or parked events.
type Batch struct {
	decide.Batch
	// ParkedIDs selects parked events to decide again.
	ParkedIDs []int64
	// Alone holds off all other settling, so that the batch loses no race and finds no key busy.
	Alone bool
	// Before and After let an operator's action share the transaction. Before runs ahead
	// of the reads and After behind the decisions, and an error of either undoes it all.
	Before func(*pg.Tx) error
	After  func(*pg.Tx, Settled) error

	// due selects up to that many parked events whose time has come.
	due int
	// released goes with Events if an earlier try has picked them from the parked ones.
	released []Released
	// unreached are the ids of released events that failed only as part of a blocked group.
	unreached map[int64]bool
	// fresh events have just arrived, and take the transaction's time as that of their receipt.
	fresh bool
	// earlier is the fault that an earlier try met.
	earlier pg.Fault
}

func (b *Batch) picksParked() bool { return b.due > 0 || b.ParkedIDs != nil || b.released != nil }

func (b *Batch) takesKeys() bool {
	return b.Busy == nil && len(b.Events) > 0 && !b.Alone && !b.picksParked()
}

// failures is how often an event has failed before.
func (b *Batch) failures(event int) int {
	if b.released == nil {
		return 0
	}
	return b.released[event].failures
}

// Settled is what became of a batch.
type Settled struct {
	// Verdicts go with Events. So does Released, if those had been parked.
	Events   []grants.Event
	Verdicts []grants.Verdict
	Released []Released
	// Answers go with the batch's requests.
	Answers []decide.Answer
}

// settle makes one try at a batch: lock, begin, read, decide, write, commit, unlock.
func (s *Store) settle(ctx context.Context, b Batch) (done Settled, err error) {
	ctx, unlock := lock.Scope(ctx)
	defer unlock()
	guesser := s.guesserFor(b)
	if b.Busy, err = s.lockFreeKeys(ctx, b); err != nil {
		return done, err
	}

	t, err := s.DB.Begin(ctx, s.transactionFor(b))
	if err != nil {
		return done, err
	}
	defer t.End(&err)
	if done, err = s.beforeReads(t, &b); err != nil {
		return done, err
	}

	facts, err := readFacts(t, &b.Batch, b.maxLines(), true, guesser)
	if done.Events = b.Events; err != nil {
		return done, err
	}
	defer func() { guesser.Learn(facts, err) }()

	for i := 0; b.fresh && i < len(b.Events); i++ {
		b.Events[i].ReceivedAt = t.Now
	}

	plan := decide.NewPlan(len(b.Events) + len(b.Requests))
	if done.Verdicts, done.Answers, err = plan.Decide(t.Rules, facts, b.Batch); err != nil {
		return done, err
	}

	if err := queueParking(t, done); err != nil {
		return done, err
	}
	ledger.QueueWrite(t, plan, facts)
	results, err := queueResults(t, done, plan.Sales)
	if err == nil && b.After != nil {
		err = b.After(t, done)
	}
	if err != nil {
		return done, err
	}
	ledger.QueueStock(t, plan)
	vouchForRepeats(t, b.Requests, done)

	defer s.announce(results)
	return done, t.Commit()
}

// lockFreeKeys takes the events' keys that are free, until the scope of ctx ends,
// and marks the other events. Requests and parked events need no key, since the
// rows that they work on are locked in Postgres.
func (s *Store) lockFreeKeys(ctx context.Context, b Batch) (busy []bool, err error) {
	if !b.takesKeys() {
		return b.Busy, nil
	}
	rules := s.KnownRules()
	keys, owners := make([]string, 0, len(b.Events)), make([]int, 0, len(b.Events))
	for i := range b.Events {
		if boundary := rules.Boundary(&b.Events[i]); boundary.Source != 0 && b.Events[i].Flaw == "" {
			keys, owners = append(keys, lockKey(boundary)), append(owners, i)
		}
	}
	busy = make([]bool, len(b.Events))
	return busy, s.locker.DoFree(ctx, keys, func(_ context.Context, got lock.Claim) error {
		for key, event := range owners {
			busy[event] = got.Busy(key)
		}
		return nil
	})
}

// lockKey hashes a long id, since Redis pays for every byte several times. Two
// boundaries that share a hash only take turns.
func lockKey(b grants.Boundary) string {
	const longestKept = 20
	if len(b.BusinessID) > longestKept {
		b.BusinessID = strconv.FormatUint(xxhash.Sum64String(b.BusinessID), 32)
	}
	return b.String()
}

// guesserFor is nil unless the batch's events take keys. A batch that runs alone must not
// fail on a guess, and an operator's verdicts may be used without a commit to prove them.
func (s *Store) guesserFor(b Batch) *ledger.Guesser {
	if !b.takesKeys() || b.After != nil {
		return nil
	}
	return s.guesser
}

// maxLines is 0 for a batch that cannot be made smaller.
func (b *Batch) maxLines() int {
	if b.Before != nil || len(b.Events)+len(b.Requests) == 1 {
		return 0
	}
	return maxLines
}

// transactionFor waits for a lock only briefly, since it may be someone's forgotten
// transaction, and more briefly still in the search for the events that need it.
func (s *Store) transactionFor(b Batch) pg.Options {
	opts := pg.Options{Access: pg.Shared, LockTimeout: s.DB.Timeout / 4}
	if b.Alone {
		opts.Access = pg.Exclusive
	}
	if b.earlier == pg.Blocked {
		opts.LockTimeout /= 30
	}
	if b.earlier == pg.TooSlow && len(b.Events) == 1 {
		// An event that keeps running out of time by itself gets more on each try.
		opts.Stretch = min(b.failures(0), 5)
	}
	return opts
}

// beforeReads does what has to come before the reads, and leaves b.Events complete.
func (s *Store) beforeReads(t *pg.Tx, b *Batch) (done Settled, err error) {
	if b.Before != nil {
		err = b.Before(t)
	}
	if err == nil && b.picksParked() {
		done.Released, err = s.pickParked(t, b)
	}
	done.Events = b.Events
	return done, err
}

// readFacts also translates the batch's commands, if they concern erased users.
func readFacts(t *pg.Tx, b *decide.Batch, maxLines int, writes bool, guesser *ledger.Guesser) (facts *decide.Facts, err error) {
	outdated := queueOutdatedRead(t, b.Events)
	queueBlockedRead(t, b.Events, outdated)
	if *b, facts, err = ledger.ReadBatch(t, *b, maxLines, writes, guesser); err != nil {
		return nil, err
	}
	facts.Dismissed = outdated
	var digests [][]byte
	for i := range b.Events {
		if e := &b.Events[i]; e.Original != nil || len(facts.DismissedIDs) > 0 && facts.DismissedIDs[e.BusinessID()] {
			digests = append(digests, DigestsOf(e)...)
		}
	}
	queueDigestsRead(t, "dismissed_events", digests, facts.Dismissed)
	return facts, t.Flush()
}

// vouchForRepeats makes it safe to report what another transaction wrote, whose
// replica may have died right after its commit.
func vouchForRepeats(t *pg.Tx, requests []decide.Request, done Settled) {
	for i, a := range done.Answers {
		if a.Repeated && a.Denial == "" {
			t.ChangedUsers = append(t.ChangedUsers, requests[i].UID)
		}
	}
	if len(requests)+len(done.Events) > 0 {
		t.QueueStandbyWait()
	}
}

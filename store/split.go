package store

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/internal/ledger"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// behindSlowBatch is the fault of a part that may be blocked by one of the fleet's own
// batches. That will end, so the part waits for it.
const behindSlowBatch pg.Fault = -1

// splitter gets a batch through a database that is slow, or that fails or blocks some of
// it. It settles the batch in parts, and divides a part that fails until it has the
// culprits apart. A part is a list of places in the batch, where events come before requests.
type splitter struct {
	*Store
	whole Batch
	done  Settled
	// culprits are the events that kept failing, and causes what Postgres said to each.
	culprits []int
	causes   []string
	// doubtful is one of those causes that an outage could explain as well.
	doubtful error
	// dividing ends the search among blocked events, where each step waits for a lock.
	dividing time.Time
}

func newSplitter(s *Store, b Batch) *splitter {
	w := &splitter{Store: s, whole: b, done: Settled{Answers: make([]decide.Answer, len(b.Requests))}}
	if b.released == nil {
		w.done.Events, w.done.Verdicts = b.Events, make([]grants.Verdict, len(b.Events))
	}
	return w
}

// run settles the batch. If a try at all of it has failed already, failed says how.
func (w *splitter) run(ctx context.Context, failed error) (done Settled, err error) {
	all := make([]int, len(w.whole.Events)+len(w.whole.Requests))
	for i := range all {
		all[i] = i
	}
	if failed == nil {
		err = w.settleInSlices(ctx, all, pg.NoFault)
	} else {
		_, lines := w.fit(all, math.MaxInt)
		err = w.divide(ctx, all, lines, pg.NoFault, failed)
	}
	if err == nil {
		err = w.parkCulprits(ctx)
	}
	return w.done, err
}

func (w *splitter) parkCulprits(ctx context.Context) error {
	if w.doubtful != nil && !ledger.Writable(ctx, w.DB) {
		return w.doubtful // An outage began during the search.
	}
	for len(w.culprits) > 0 {
		n := min(len(w.culprits), w.pace.lines())
		if err := w.settlePart(ctx, w.culprits[:n], pg.NoFault, w.causes[:n]); err != nil {
			if pg.Classify(err) == pg.TooSlow {
				w.pace.tooSlow(n)
			}
			return err
		}
		w.culprits, w.causes = w.culprits[n:], w.causes[n:]
	}
	return nil
}

// settleInSlices settles as much of a part at a time as the pace allows. earlier is
// the fault that led to this part.
func (w *splitter) settleInSlices(ctx context.Context, part []int, earlier pg.Fault) error {
	for len(part) > 0 {
		n, lines := w.fit(part, w.pace.lines())
		began := time.Now()
		if err := w.settlePart(ctx, part[:n], earlier, nil); err == nil {
			w.pace.finished(lines, time.Since(began), w.DB.Timeout)
		} else if err := w.divide(ctx, part[:n], lines, earlier, err); err != nil {
			return err
		}
		part = part[n:]
	}
	return nil
}

// fit returns how many of the part's commands fit in a number of lines, and at least one.
func (w *splitter) fit(part []int, limit int) (n, lines int) {
	rules := w.KnownRules()
	for ; n < len(part); n++ {
		more := 1
		if i := part[n]; i < len(w.whole.Events) && !w.whole.IsBusy(i) {
			more = mostLines(rules, &w.whole.Events[i])
		}
		if n > 0 && lines+more > limit {
			break
		}
		lines += more
	}
	return n, lines
}

// settlePart settles a part in one transaction. With failures, it parks the part instead.
func (w *splitter) settlePart(ctx context.Context, part []int, earlier pg.Fault, failures []string) error {
	firstRequest := slices.IndexFunc(append(part[:len(part):len(part)], len(w.whole.Events)), func(i int) bool { return i >= len(w.whole.Events) })
	events, requests := part[:firstRequest], pg.Column(part[firstRequest:], func(i int) int { return i - len(w.whole.Events) })
	b := Batch{After: w.whole.After, earlier: earlier, released: pick(w.whole.released, events)}
	b.Events, b.Busy, b.Requests, b.Failures = pick(w.whole.Events, events), pick(w.whole.Busy, events), pick(w.whole.Requests, requests), failures
	done, err := w.outlastRaces(ctx, b)
	if err != nil {
		return err
	}
	for i := range done.Verdicts {
		if v := &done.Verdicts[i]; v.Outcome == grants.Granted && len(part) < len(w.whole.Events) {
			v.Items = nil // The results have told of them, and a heavy batch's would fill the memory.
		}
	}
	if b.released != nil { // Another replica may have taken some, so these have no fixed places.
		w.done.Events, w.done.Verdicts = append(w.done.Events, done.Events...), append(w.done.Verdicts, done.Verdicts...)
		w.done.Released = append(w.done.Released, done.Released...)
		return nil
	}
	for n, i := range events {
		w.done.Verdicts[i] = done.Verdicts[n]
	}
	for n, i := range requests {
		w.done.Answers[i] = done.Answers[n]
	}
	return nil
}

// pick returns the elements at some places. It is nil if all is.
func pick[T any](all []T, places []int) []T {
	if all == nil || len(places) == len(all) && slices.IsSorted(places) {
		return all
	}
	return pg.Column(places, func(i int) T { return all[i] })
}

// divide deals with a part that failed. It returns the cause if that is an outage.
func (w *splitter) divide(ctx context.Context, part []int, lines int, earlier pg.Fault, cause error) error {
	fault := pg.Classify(cause)
	if ctx.Err() != nil || fault == pg.Outage || fault == pg.TooSlow && len(w.whole.Requests) > 0 {
		return cause
	}
	if fault == pg.Blocked && earlier != pg.TooSlow && w.DB.AnotherBatchIsSlow(ctx) {
		return w.settleInSlices(ctx, part, behindSlowBatch)
	}
	if fault == pg.TooSlow || fault != earlier && (fault == pg.Blocked || fault == pg.Failed) {
		if !ledger.Writable(ctx, w.DB) {
			return cause
		}
	}
	if fault == pg.TooSlow {
		w.pace.tooSlow(lines)
	}
	first, second := w.halves(part, fault, cause)
	switch {
	case len(second) > 0:
		if err := w.settleInSlices(ctx, first, fault); err != nil {
			return err
		}
		return w.settleInSlices(ctx, second, fault)
	case earlier == pg.NoFault || earlier == behindSlowBatch || earlier == pg.TooLarge:
		return w.settleInSlices(ctx, part, fault) // Nobody is blamed for failing once.
	}
	return w.blame(part, fault, cause)
}

// halves divides a part. The second half is empty if there is nothing to divide it by.
func (w *splitter) halves(part []int, fault pg.Fault, cause error) (first, second []int) {
	if fault != pg.Blocked || part[len(part)-1] >= len(w.whole.Events) {
		return part[:(len(part)+1)/2], part[(len(part)+1)/2:]
	}
	rules := w.KnownRules()
	by := func(isSecond func(e *grants.Event) bool) {
		first = slices.DeleteFunc(slices.Clone(part), func(i int) bool { return isSecond(&w.whole.Events[i]) })
		second = slices.DeleteFunc(slices.Clone(part), func(i int) bool { return !isSecond(&w.whole.Events[i]) })
	}
	// All the buyers of a blocked item are blocked, so they are set apart in one step.
	if stock, ok := errors.AsType[ledger.StockError](cause); ok {
		by(func(e *grants.Event) bool {
			return slices.ContainsFunc(rules.Expand(rules.Offered(e)), func(l grants.Line) bool { return l.ItemID == stock.ItemID })
		})
		if len(first) == 0 {
			return second, nil
		} else if len(second) > 0 {
			return first, second
		}
	}
	if w.dividing = cmp.Or(w.dividing, time.Now().Add(w.DB.Timeout)); time.Now().After(w.dividing) {
		return part, nil
	}
	// The events of one boundary need the same rows, as the likes of one message do.
	boundaries := pg.Column(part, func(i int) grants.Boundary { return rules.Boundary(&w.whole.Events[i]) })
	slices.SortFunc(boundaries, grants.Boundary.Compare)
	boundaries = slices.Compact(boundaries)
	by(func(e *grants.Event) bool { return rules.Boundary(e).Compare(boundaries[(len(boundaries)-1)/2]) > 0 })
	return first, second
}

// blame ends the search. Events are parked later, together. A request waits if it is
// blocked, and otherwise gets the error.
func (w *splitter) blame(part []int, fault pg.Fault, cause error) error {
	for _, i := range part {
		switch request := i - len(w.whole.Events); {
		case request >= 0 && fault == pg.Blocked:
			w.done.Answers[request].Waiting = true
		case request >= 0:
			w.done.Answers[request].Err = cause
		case w.whole.Events[i].ByOperator || w.whole.IsBusy(i):
			return cause // There is a person, or a lane, to try it again.
		default:
			if fault != pg.Rejected && fault != pg.Raced {
				w.doubtful = cause
			}
			w.culprits, w.causes = append(w.culprits, i), append(w.causes, pg.Describe(cause))
		}
	}
	return nil
}

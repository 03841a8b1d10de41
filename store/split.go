package store

import (
	"context"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/internal/ledger"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// doubtfulCulprits is how many events in a row may fail, with nothing written, before a
// trial line is asked whether this is an outage.
const doubtfulCulprits = 64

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
	// suspects failed before anything showed that others succeed, so perhaps in an outage
	// that has ended since. They become culprits only by failing again.
	suspects []int
	// lastCause is the last culprit's or suspect's error.
	lastCause error
	// wrote is whether a part or a trial has written a line, which shows that others succeed.
	wrote bool
	// rejected is whether Postgres has rejected a part.
	rejected bool
	search   lockSearch
}

func newSplitter(s *Store, b Batch) *splitter {
	w := &splitter{Store: s, whole: b, done: Settled{Answers: make([]decide.Answer, len(b.Requests))}}
	if b.released == nil {
		w.done.Events = b.Events
	} else {
		w.search.unreached = map[int64]bool{}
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
	if err == nil && len(w.culprits)+len(w.suspects) > 0 {
		err = w.parkCulprits(ctx)
	}
	return w.done, err
}

// inDoubt reports whether nothing yet shows that the failing events are to blame. Released
// events get no benefit of it: they stay parked either way, and must make way for the next ones.
func (w *splitter) inDoubt() bool { return !w.wrote && w.whole.released == nil }

// outage writes a trial line if nothing else has been written, and reports whether that failed too.
func (w *splitter) outage(ctx context.Context) bool {
	if w.inDoubt() {
		w.wrote = ledger.Trial(ctx, w.DB) == pg.NoFault
	}
	return w.inDoubt()
}

func (w *splitter) parkCulprits(ctx context.Context) error {
	if w.outage(ctx) {
		return w.lastCause
	}
	for _, i := range w.suspects {
		if err := w.settleInSlices(ctx, []int{i}, pg.Failed); err != nil {
			return err
		}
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
	firstRequest := sort.Search(len(part), func(n int) bool { return part[n] >= len(w.whole.Events) })
	events, requests := part[:firstRequest], pg.Column(part[firstRequest:], func(i int) int { return i - len(w.whole.Events) })
	b := Batch{After: w.whole.After, fresh: w.whole.fresh, earlier: earlier, released: pick(w.whole.released, events), unreached: w.search.unreached}
	b.Events, b.Busy, b.Requests, b.Failures = pick(w.whole.Events, events), pick(w.whole.Busy, events), pick(w.whole.Requests, requests), failures
	done, err := w.outlastRaces(ctx, b)
	if err != nil {
		return err
	}
	for i := range done.Verdicts {
		v := &done.Verdicts[i]
		w.wrote = w.wrote || v.Outcome.Settles() && v.Outcome != grants.Refused
		if v.Outcome == grants.Granted && len(part) < len(w.whole.Events) {
			v.Items = nil // The results have told of them, and a heavy batch's would fill the memory.
		}
	}
	if b.released != nil { // Another replica may have taken some, so these have no fixed places.
		w.done.Events, w.done.Verdicts = append(w.done.Events, done.Events...), append(w.done.Verdicts, done.Verdicts...)
		w.done.Released = append(w.done.Released, done.Released...)
		return nil
	}
	w.done.Verdicts = put(w.done.Verdicts, len(w.whole.Events), events, done.Verdicts)
	w.done.Answers = put(w.done.Answers, len(w.whole.Requests), requests, done.Answers)
	return nil
}

// put reverses [pick]. all is nil at first, and is made with the given length unless some is the whole of it.
func put[T any](all []T, length int, places []int, some []T) []T {
	if len(places) == length && slices.IsSorted(places) {
		return some
	}
	if all == nil {
		all = make([]T, length)
	}
	for n, i := range places {
		all[i] = some[n]
	}
	return all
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
	if fault == pg.Blocked && earlier != pg.Blocked && w.behindOwnBatch(ctx) {
		return w.settleInSlices(ctx, part, earlier)
	}
	if fault == pg.TooSlow || fault == pg.Blocked && earlier != pg.Blocked {
		// A trigger or a constraint may refuse the trial line, but then Postgres is answering.
		if trial := ledger.Trial(ctx, w.DB); trial == pg.Outage || trial == pg.Blocked || trial == pg.TooSlow {
			return cause
		}
	}
	if fault == pg.TooSlow {
		w.pace.tooSlow(lines)
	}
	if isRejection(fault) && !w.rejected {
		w.rejected, w.wrote = true, false // What was written so far may predate an outage.
	}
	first, second := w.halves(ctx, part, fault, cause)
	switch {
	case len(second) > 0:
		if err := w.settleInSlices(ctx, first, fault); err != nil {
			return err
		}
		return w.settleInSlices(ctx, second, fault)
	case earlier == pg.NoFault || earlier == pg.TooLarge || fault == pg.Blocked && earlier == pg.TooSlow:
		return w.settleInSlices(ctx, part, fault) // Nobody is blamed for failing once.
	}
	err := w.blame(part, fault, cause)
	if err == nil && len(w.culprits)+len(w.suspects) == doubtfulCulprits && w.outage(ctx) {
		return cause
	}
	return err
}

// isRejection counts a race too, since one that gets here was lost with nobody to lose to.
func isRejection(fault pg.Fault) bool { return fault == pg.Failed || fault == pg.Raced }

// halves divides a part. The second half is empty if there is nothing to divide it by.
func (w *splitter) halves(ctx context.Context, part []int, fault pg.Fault, cause error) (first, second []int) {
	if fault == pg.Blocked && part[len(part)-1] < len(w.whole.Events) {
		return w.halveBlocked(ctx, part, cause)
	}
	return part[:(len(part)+1)/2], part[(len(part)+1)/2:]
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
		case isRejection(fault) && w.inDoubt():
			w.suspects, w.lastCause = append(w.suspects, i), cause
		default:
			w.culprits, w.causes, w.lastCause = append(w.culprits, i), append(w.causes, pg.Describe(cause)), cause
		}
	}
	return nil
}

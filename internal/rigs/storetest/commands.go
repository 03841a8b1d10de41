package storetest

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store"
)

// Events decodes events that name their types.
func Events(lines ...string) []grants.Event {
	events := make([]grants.Event, len(lines))
	for i, line := range lines {
		events[i] = grants.Decode("", []byte(line))
	}
	return events
}

// Many returns n lines from a format in which %[1]d counts from 1.
func Many(n int, format string) []string {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = fmt.Sprintf(format, i+1)
	}
	return lines
}

// Settle settles the lines as one batch, and returns their [Outcomes]. Any goroutine may call it.
func Settle(t testing.TB, s *store.Store, lines ...string) []string {
	t.Helper()
	verdicts, err := s.Settle(context.Background(), Events(lines...))
	assert.NoError(t, err)
	return Outcomes(verdicts)
}

// Outcomes words each verdict as its outcome, followed by its reason if it has one.
func Outcomes(verdicts []grants.Verdict) []string {
	var words []string
	for _, v := range verdicts {
		words = append(words, strings.TrimSpace(string(v.Outcome)+" "+string(v.Reason)))
	}
	return words
}

// Spend spends a user's units under a new key, which must succeed. Any goroutine may call it.
func Spend(t testing.TB, s *store.Store, uid string, itemID, quantity int64) {
	t.Helper()
	a, err := s.Answer(t.Context(), decide.Request{Caller: "game", Key: rand.Text(), UID: uid, Use: grants.Line{ItemID: itemID, Quantity: quantity}})
	assert.NoError(t, err)
	assert.Empty(t, a.Denial)
}

// KeepSettling has two other replicas settle batches until stop is called. It
// returns once they are under way.
func (r *Rig) KeepSettling(batch func(round int) []string) (stop func()) {
	var (
		replicas sync.WaitGroup
		rounds   atomic.Int64
		stopped  atomic.Bool
	)
	for range 2 {
		s := r.Replica()
		replicas.Go(func() {
			for !stopped.Load() {
				Settle(r.t, s, batch(int(rounds.Add(1)))...)
			}
		})
	}
	stop = func() { stopped.Store(true); replicas.Wait() }
	r.t.Cleanup(stop)
	require.Eventually(r.t, func() bool { return rounds.Load() > 4 }, Patience, time.Millisecond)
	return stop
}

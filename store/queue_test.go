package store_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store"
)

const transactionsOfRequests = `select count(distinct xmin::text) from grantworker.ledger where source = 7`

// withUsers returns a rig whose users, numbered from 1, have two cards each.
func withUsers(t *testing.T, n int) *storetest.Rig {
	r := storetest.New(t, raceCatalog)
	storetest.Settle(t, r.Store, storetest.Many(n, `{"type":"purchase","order_id":%d,"uid":%[1]d,"item_id":1,"quantity":2}`)...)
	return r
}

// withPool opens a replica with that many connections. Requests get an eighth of them, and at least one.
func withPool(t *testing.T, r *storetest.Rig, size int) *store.Store {
	return storetest.Connect(t, fmt.Sprint(r.URL, "&pool_max_conns=", size), store.Options{Timeout: storetest.Patience})
}

// askAll sends a request for each of the users from first to last.
func askAll(ctx context.Context, s *store.Store, first, last int64, request func(uid int64) decide.Request) (answers []<-chan string) {
	for uid := first; uid <= last; uid++ {
		answers = append(answers, ask(ctx, s, request(uid)))
	}
	return answers
}

func useCard(uid int64) decide.Request { return use(fmt.Sprint("use", uid), uid, 1, 1) }

func useCardOnName(uid int64) decide.Request {
	return rename(fmt.Sprint("rename", uid), uid, fmt.Sprint("name", uid))
}

func requireAll(t *testing.T, want string, answers []<-chan string) {
	t.Helper()
	for i, answer := range answers {
		require.Equal(t, want, <-answer, "answer %d", i)
	}
}

func TestRequestsThatArriveTogetherShareATransaction(t *testing.T) {
	t.Parallel()
	r := withUsers(t, 200)
	s, release := withPool(t, r, 8), r.HoldWrites()
	answers := askAll(t.Context(), s, 1, 200, useCard)
	r.AwaitBlocked(1)
	release()
	requireAll(t, "done, 1 left", answers)

	// It is two, unless some callers are slow to start.
	transactions, err := strconv.Atoi(r.Rows(transactionsOfRequests)[0])
	require.NoError(t, err)
	require.Less(t, transactions, 10)
	require.Empty(t, r.Audit())
}

// In a bubble the clock stands still while Postgres works, and moves only for a sleep or a timer.
func TestALoneRequestWaitsForNobody(t *testing.T) {
	t.Parallel()
	r := withUsers(t, 3)
	synctest.Test(t, func(t *testing.T) {
		s, start := withPool(t, r, 8), time.Now()
		for uid := range int64(3) {
			require.Equal(t, "done, 1 left", <-ask(t.Context(), s, useCard(uid+1)))
		}
		verdict, err := s.SettleOne(t.Context(), storetest.Events(buy("A", 1, 1, 1))[0])
		require.NoError(t, err)
		require.Equal(t, grants.Granted, verdict.Outcome)
		require.Zero(t, time.Since(start))
	})
}

const lockUser1 = `select from grantworker.ledger where uid = '1' for update`

func TestALockedUserHoldsUpNobodyElse(t *testing.T) {
	t.Parallel()
	r := withUsers(t, 20)
	s, release := withPool(t, r, 2), r.Hold(lockUser1)
	locked := ask(t.Context(), s, useCard(1))

	require.Equal(t, []string{"waiting", "done, 1 left", "waiting"}, offer(t, s, useCard(1), useCard(2), useCardOnName(1)))
	requireAll(t, "done, 1 left", askAll(t.Context(), s, 3, 20, useCard))
	require.Equal(t, []string{"granted", "granted"}, storetest.Settle(t, s, buy("A", 1, 1, 5), buy("B", 2, 1, 5)))
	require.Empty(t, locked)

	release()
	require.Equal(t, "done, 6 left", <-locked)
	require.Empty(t, r.Audit())
}

func TestALockedNameHoldsUpNobodyElse(t *testing.T) {
	t.Parallel()
	r := withUsers(t, 2)
	require.Equal(t, []string{"done, 1 left"}, offer(t, r.Store, rename("first", 1, "ada")))
	release := r.Hold(`select from grantworker.users where uid = '1' for update`)
	require.Equal(t, []string{"waiting", "done, 1 left", "done, 0 left"}, offer(t, r.Store, useCardOnName(1), useCard(2), useCardOnName(2)))

	locked := ask(t.Context(), r.Store, useCardOnName(1))
	release()
	require.Equal(t, "done, 0 left", <-locked)
	require.Equal(t, []string{"name1", "name2"}, r.Rows(names))
}

// The bubble's clock skips the waits between the tries.
func TestAUserWhoStaysLockedIsToldToTryAgain(t *testing.T) {
	t.Parallel()
	r := withUsers(t, 1)
	release := r.Hold(lockUser1)
	synctest.Test(t, func(t *testing.T) {
		_, err := withPool(t, r, 8).Answer(t.Context(), useCard(1))
		require.ErrorIs(t, err, store.ErrBusy)
	})
	release()
	require.Equal(t, "done, 1 left", <-ask(t.Context(), r.Store, useCard(1)), "the key has no answer yet")
}

func TestBlockedCallersTakeOnlyAShareOfThePool(t *testing.T) {
	t.Parallel()
	const users, share = 300, 2
	r := withUsers(t, users)
	s := withPool(t, r, 8*share)
	// Each kind of call writes one of these tables, and a purchase writes none.
	release := r.Hold(`lock grantworker.users, grantworker.messages, grantworker.worn_badges in share mode`)
	var (
		callers sync.WaitGroup
		uid     int64
	)
	call := func() {
		uid++
		request, like := useCardOnName(uid), storetest.Events(likeOf(int(uid), 1, 2))[0]
		// On a slow machine a caller's patience may end first.
		check := func(err error) { assert.True(t, err == nil || errors.Is(err, store.ErrBusy), err) }
		callers.Go(func() { _, err := s.Answer(t.Context(), request); check(err) })
		callers.Go(func() { _, err := s.SettleOne(t.Context(), like); check(err) })
		callers.Go(func() { check(s.TakeOff(t.Context(), request.UID)) })
	}
	// A slow batch lets the next one start beside it, until the share is used up.
	for n := 1; n <= share; n++ {
		call()
		r.AwaitBlocked(3 * n)
	}
	// The rest come in waves, each of which would start a batch of its own if it could.
	for wave := 0; uid < users; wave++ {
		for range min(50, users-uid) {
			call()
		}
		require.Equal(t, []string{"granted"}, storetest.Settle(t, s, buy(fmt.Sprint("wave", wave), 1, 1, 1)))
		require.Never(t, func() bool { return s.DB.Pool.Stat().AcquiredConns() > 3*share }, 50*time.Millisecond, 5*time.Millisecond)
	}
	release()
	callers.Wait()
	require.Empty(t, r.Audit())
}

func TestARequestThatPostgresRejectsFailsAlone(t *testing.T) {
	t.Parallel()
	r := withUsers(t, 20)
	r.Exec(`alter table grantworker.ledger add constraint no_13 check (source <> 7 or uid <> '13')`)
	const rejected = `ERROR: new row for relation "ledger" violates check constraint "no_13" (SQLSTATE 23514)`
	require.Equal(t, []string{"done, 1 left", "done, 0 left", rejected, "done, 1 left, again", "done, 1 left"},
		offer(t, r.Store, useCard(1), useCardOnName(1), useCard(13), useCard(1), useCard(2)))

	answers := askAll(t.Context(), r.Store, 3, 20, useCard)
	require.Equal(t, rejected, <-answers[13-3])
	requireAll(t, "done, 1 left", slices.Delete(answers, 13-3, 14-3))

	r.Exec(`alter table grantworker.ledger drop constraint no_13`)
	require.Equal(t, "done, 1 left", <-ask(t.Context(), r.Store, useCard(13)), "the key has no answer yet")
	require.Empty(t, r.Audit())
}

// Events would at last run alone, which for a request would hold up the lanes.
func TestARequestThatKeepsLosingFailsAlone(t *testing.T) {
	t.Parallel()
	r := withUsers(t, 3)
	r.Exec(`create function lose() returns trigger language plpgsql as $$ begin raise serialization_failure; end $$;
		create trigger lose before insert on grantworker.ledger for each row when (new.uid = '2') execute function lose()`)
	release := r.HoldLines(`source = 3`)
	var lane sync.WaitGroup
	lane.Go(func() { storetest.Settle(t, r.Store, buy("A", 9, 1, 1)) })
	r.AwaitBlocked(1)

	require.Equal(t, []string{"done, 1 left", "ERROR: serialization_failure (SQLSTATE 40001)", "done, 1 left"},
		offer(t, r.Store, useCard(1), useCard(2), useCard(3)))
	release()
	lane.Wait()
}

func TestACallerWhoLeavesDoesNotUndoTheBatch(t *testing.T) {
	t.Parallel()
	r := withUsers(t, 21)
	s := withPool(t, r, 8)
	leaving, leave := context.WithCancel(t.Context())
	defer leave()
	// The renames gather behind a spend, and are then held in their turn.
	releaseSpend, releaseRenames := r.HoldLines(`purpose = 'use'`), r.Hold(`lock grantworker.users in share mode`)
	spend := ask(t.Context(), s, useCard(21))
	r.AwaitBlocked(1)
	gone := askAll(leaving, s, 1, 10, useCardOnName)
	staying := askAll(t.Context(), s, 11, 20, useCardOnName)
	releaseSpend()
	require.Equal(t, "done, 1 left", <-spend)
	r.AwaitBlocked(1)

	leave()
	requireAll(t, "context canceled", gone)
	releaseRenames()
	requireAll(t, "done, 1 left", staying)
	// Those who left learn the outcome by asking again, and pay once.
	repeats := 0
	for _, answer := range askAll(t.Context(), s, 1, 10, useCardOnName) {
		words, repeated := strings.CutSuffix(<-answer, ", again")
		if require.Equal(t, "done, 1 left", words); repeated {
			repeats++
		}
	}
	require.Positive(t, repeats, "the held batch went on without its callers")
	require.Len(t, r.Rows(names), 20)
	require.Empty(t, r.Audit())
}

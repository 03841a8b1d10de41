package store_test

import (
	"cmp"
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store"
)

func use(key string, uid, item, quantity int64) decide.Request {
	return decide.Request{Caller: "game", Key: key, UID: fmt.Sprint(uid), Use: grants.Line{ItemID: item, Quantity: quantity}}
}

// rename takes a name in lower case, which is its own key.
func rename(key string, uid int64, name string) decide.Request {
	r := use(key, uid, 0, 0)
	r.Rename = decide.UserName{UID: r.UID, Name: name, Key: name}
	return r
}

// ask sends a request from a goroutine of its own. The channel gets the answer in words, or the error.
func ask(ctx context.Context, s *store.Store, r decide.Request) <-chan string {
	answer := make(chan string, 1)
	go func() {
		a, err := s.Answer(ctx, r)
		if err != nil {
			answer <- err.Error()
		} else {
			answer <- inWords(a)
		}
	}()
	return answer
}

func inWords(a decide.Answer) string {
	words := fmt.Sprintf("%s, %d left", cmp.Or(a.Denial, "done"), a.Remaining)
	switch {
	case a.Err != nil:
		return a.Err.Error()
	case a.Waiting:
		return "waiting"
	case a.Repeated:
		return words + ", again"
	}
	return words
}

// offer settles the requests as one batch, once.
func offer(t *testing.T, s *store.Store, requests ...decide.Request) (answers []string) {
	t.Helper()
	// An offer waits for no lock, so this only keeps a failure from hanging.
	ctx, cancel := context.WithTimeout(t.Context(), storetest.Patience/3)
	defer cancel()
	done, err := s.SettleBatch(ctx, store.Batch{Requests: requests})
	require.NoError(t, err)
	for _, a := range done.Answers {
		answers = append(answers, inWords(a))
	}
	return answers
}

const (
	unitsLeft = `select coalesce(sum(remaining), 0) from grantworker.user_backpack`
	names     = `select name from grantworker.users order by 1`
)

// Two replicas without Redis each get a request, and neither can write until both have
// read. Users 1 and 2 start with a card each, and user 3 with two from two orders.
func TestRequestsOnReplicasThatBothReadBeforeEitherWrites(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		one, other decide.Request
		// sameRow means that the other finds a row locked, and so does not get as far as writing.
		sameRow bool
		answers []string // sorted
		left    string
		names   []string
	}{
		"the last unit":        {use("a", 1, 1, 1), use("b", 1, 1, 1), true, []string{"done, 0 left", "not_enough, 0 left"}, "3", nil},
		"two that both fit":    {use("a", 3, 1, 1), use("b", 3, 1, 1), true, []string{"done, 0 left", "done, 1 left"}, "2", nil},
		"one row and then two": {use("a", 3, 1, 1), use("b", 3, 1, 2), true, []string{"done, 1 left", "not_enough, 1 left"}, "3", nil},
		"one key":              {use("a", 3, 1, 1), use("a", 3, 1, 1), true, []string{"done, 1 left", "done, 1 left, again"}, "3", nil},
		"one key, denied":      {use("a", 1, 1, 2), use("a", 1, 1, 2), false, []string{"not_enough, 1 left", "not_enough, 1 left, again"}, "4", nil},
		"one key, two users":   {use("a", 1, 1, 1), use("a", 2, 1, 1), false, []string{"done, 0 left", "key_reused, 0 left"}, "3", nil},
		"one key, two renames": {rename("a", 1, "ada"), rename("a", 2, "ada"), false, []string{"done, 0 left", "key_reused, 0 left"}, "3", []string{"ada"}},
		"one name, two users":  {rename("a", 1, "ada"), rename("b", 2, "ada"), false, []string{"done, 0 left", "name_taken, 0 left"}, "3", []string{"ada"}},
		"one name, twice":      {rename("a", 3, "ada"), rename("b", 3, "ada"), true, []string{"done, 1 left", "same_name, 0 left"}, "3", []string{"ada"}},
		"one card, two names":  {rename("a", 1, "ada"), rename("b", 1, "eve"), true, []string{"done, 0 left", "no_rename_card, 0 left"}, "3", []string{"ada"}},
		"one card, two uses":   {use("a", 1, 1, 1), rename("b", 1, "eve"), true, []string{"done, 0 left", "no_rename_card, 0 left"}, "3", nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := storetest.New(t, raceCatalog)
			storetest.Settle(t, r.Store, buy("A", 1, 1, 1), buy("B", 2, 1, 1), buy("C", 3, 1, 1), buy("D", 3, 1, 1))

			release, replica := r.HoldWrites(), r.Replica()
			one := ask(t.Context(), r.Store, c.one)
			r.AwaitBlocked(1)
			other := ask(t.Context(), replica, c.other)
			if c.sameRow {
				require.Equal(t, []string{"waiting"}, offer(t, replica, c.other))
			} else {
				r.AwaitBlocked(2)
			}
			release()

			require.ElementsMatch(t, c.answers, []string{<-one, <-other})
			require.Equal(t, []string{c.left}, r.Rows(unitsLeft))
			require.ElementsMatch(t, c.names, r.Rows(names))
			require.Empty(t, r.Audit())
		})
	}
}

func TestARenameLosesToARegistrationThatTakesTheNameMeanwhile(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, raceCatalog)
	storetest.Settle(t, r.Store, buy("A", 1, 1, 1))
	release := r.HoldLines(`purpose = 'rename'`)
	answer := ask(t.Context(), r.Store, rename("a", 1, "ada"))
	r.AwaitBlocked(1)
	storetest.Settle(t, r.Replica(), `{"type":"registration","uid":2,"name":"Ada"}`)
	release()

	require.Equal(t, "name_taken, 0 left", <-answer)
	require.Equal(t, []string{"Ada"}, r.Rows(names))
	require.Equal(t, []string{"2"}, r.Rows(unitsLeft))
}

const remainingAndRevoked = `select remaining || ' ' || revoked_quantity from grantworker.user_backpack`

func TestASpendAndARefundThatBothReadBeforeEitherWrites(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, raceCatalog)
	storetest.Settle(t, r.Store, buy("A", 1, 6, 2))
	release := r.HoldWrites()
	answer := ask(t.Context(), r.Store, use("a", 1, 6, 1))
	r.AwaitBlocked(1)
	refund, replica := make(chan []string, 1), r.Replica()
	go func() { refund <- storetest.Settle(t, replica, refundOf("A")) }()
	r.AwaitBlocked(2)
	release()

	require.Equal(t, "done, 1 left", <-answer)
	require.Equal(t, []string{"revoked"}, <-refund)
	require.Equal(t, []string{"0 1"}, r.Rows(remainingAndRevoked))
	require.Empty(t, r.Audit())
}

func TestASpendDoesNotTakeWhatARefundIsAboutToCommit(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, raceCatalog)
	storetest.Settle(t, r.Store, buy("A", 1, 5, 1))
	// The stock is the last thing that the refund writes.
	release := r.Hold(`select from grantworker.item_config where id = 5 for update`)
	refund, replica := make(chan []string, 1), r.Replica()
	go func() { refund <- storetest.Settle(t, replica, refundOf("A")) }()
	r.AwaitBlocked(1)
	answer := ask(t.Context(), r.Store, use("a", 1, 5, 1))
	require.Equal(t, []string{"waiting"}, offer(t, r.Store, use("a", 1, 5, 1)))
	release()

	require.Equal(t, []string{"revoked"}, <-refund)
	require.Equal(t, "not_enough, 0 left", <-answer)
	require.Equal(t, []string{"0 1"}, r.Rows(remainingAndRevoked))
	require.Empty(t, r.Audit())
}

package audit_test

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/audit"
	"github.com/grantworker/grantworker/internal/rigs/servers"
	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store"
)

func TestMain(m *testing.M) { os.Exit(servertest.Main(m)) }

// history has an event of each sort, with ids that end in the same text.
const history = `{"type":"registration","uid":"ada#","name":"ada#"}
{"type":"purchase","order_id":"A#","uid":"ada#","items":[{"item_id":100},{"item_id":11,"quantity":2}]}
{"type":"purchase","order_id":"capped#","uid":"ada#","item_id":11}
{"type":"purchase","order_id":"B#","uid":"bob#","items":[{"item_id":10,"quantity":5},{"item_id":11}]}
{"type":"refund","order_id":"B#"}
{"type":"refund","order_id":"early#"}
{"type":"like","message_id":"m#","author_uid":"ada#","liker_uid":"bob#"}
{"type":"like","message_id":"hit#","author_uid":"ada#","like_count":11}
{"type":"purchase","order_id":"bad#"}`

func settle(ctx context.Context, s *store.Store, suffix string) error {
	var events []grants.Event
	for line := range strings.Lines(strings.ReplaceAll(history, "#", suffix)) {
		e := grants.Decode("", []byte(line))
		e.ReceivedAt = time.Now()
		events = append(events, e)
	}
	_, err := s.Settle(ctx, events)
	return err
}

func run(t *testing.T, databaseURL, sql string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), databaseURL)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), "set search_path = grantworker; "+sql)
	require.NoError(t, err)
}

// found returns the examples under their checks. The shared test server runs
// without fsync, which is left out.
func found(r *audit.Report) map[string]string {
	all := map[string]string{}
	for _, d := range r.Discrepancies {
		if examples := slices.DeleteFunc(d.Examples, func(e string) bool { return e == "fsync is off" }); len(examples) > 0 {
			all[d.Check] = strings.Join(examples, "; ")
		}
	}
	return all
}

func TestEachCorruptionIsNamed(t *testing.T) {
	type want = map[string]string
	for name, c := range map[string]struct {
		sql  string
		want want
	}{
		"none": {`insert into worn_badges values ('ada', 2);
			update user_backpack set remaining = 499 where idempotent = '10_3_A'; ` + spend("10_3_A", "ada"), want{}},
		"row deleted":     {`delete from user_backpack where idempotent = '10_3_A'`, want{"row_missing": "10_3_A: quantity 500 for user ada"}},
		"receipt deleted": {`delete from receipts where business_id = 'hit'`, want{"receipt_missing": "2_2_hit"}},
		"row added": {`insert into user_backpack (idempotent, uid, item_id, quantity, remaining) values ('10_3_capped', 'ada', 10, 1, 1)`,
			want{"receipt_missing": "10_3_capped"}},
		"other user":     {`update user_backpack set uid = 'eve' where idempotent = '10_3_A'`, want{"row_differs": "for user eve"}},
		"other quantity": {`update user_backpack set quantity = 501, remaining = 501 where idempotent = '10_3_A'`, want{"row_differs": "501 of item 10"}},
		"other item":     {`update user_backpack set item_id = 1 where idempotent = '10_3_A'`, want{"row_differs": "500 of item 1 "}},
		"damaged list":   {`update receipts set given = '2:x' where business_id = 'hit'`, want{"row_differs": "the receipt has x"}},
		"refund undone": {`update user_backpack set remaining = 5, revoked_quantity = 0 where idempotent = '10_3_B'`,
			want{"refund_incomplete": "10_3_B"}},
		"revoked without a refund": {`update user_backpack set remaining = 0, revoked_quantity = 500 where idempotent = '10_3_A'`,
			want{"revoked_unasked": "10_3_A"}},
		"granted nothing":    {`update receipts set outcome = 'granted' where business_id = 'capped'`, want{"receipt_outcome": "3_capped: granted"}},
		"refused with items": {`update receipts set outcome = 'refused' where business_id = 'A'`, want{"receipt_outcome": "3_A: refused"}},
		"revoked and not refunded": {`update receipts set refunded_at = null where business_id = 'early'`,
			want{"receipt_outcome": "3_early: revoked"}},
		"row doubled": {`alter table user_backpack drop constraint user_backpack_pkey;
			insert into user_backpack select * from user_backpack where idempotent = '10_3_A'`,
			want{"doubled": "backpack row 10_3_A: 2 times", "guard_missing": "user_backpack: unique (idempotent)"}},
		"receipt doubled": {`alter table receipts drop constraint receipts_pkey; insert into receipts select * from receipts where business_id = 'capped'`,
			want{"doubled": "receipt 3_capped: 2 times", "guard_missing": "receipts: unique (business_id, source)"}},
		"negative": {`alter table user_backpack drop constraint within_quantity; update user_backpack set remaining = -1 where idempotent = '10_3_A'`,
			want{"negative": "remaining -1", "guard_missing": "check within_quantity"}},
		"unrecorded spend":      {`update user_backpack set remaining = 499 where idempotent = '10_3_A'`, want{"balance": "remaining 499, revoked 0, spent 0"}},
		"spend that took none":  {spend("10_3_A", "ada"), want{"balance": "remaining 500, revoked 0, spent 1"}},
		"spend of another user": {spend("10_3_A", "eve"), want{"spend_without_row": "user eve spent 1"}},
		"item deleted":          {`delete from item_config where id = 10`, want{"unknown_item": "item 10: 2 rows"}},
		"stock miscounted":      {`update item_config set granted = 1 where id = 11`, want{"stock_count": "item 11: 2 out of a stock of 10000, and counted as 1"}},
		"oversold":              {`update item_config set stock = 1, granted = 1 where id = 11`, want{"oversold": "item 11: 2 out of a stock of 1,"}},
		"over a cap":            {`update item_config set max_per_user = 1 where id = 11`, want{"over_cap": "user ada, item 11: holds 2"}},
		"badge twice": {`update receipts set given = '2:2' where business_id = 'hit'; update user_backpack set quantity = 2, remaining = 2 where item_id = 2`,
			want{"over_cap": "user ada, item 2: holds 2"}},
		"parked miscounted": {`delete from parked_counts`, want{"parked_count": "malformed: counted as 0, with 1 events"}},
		"holding deleted":   {`delete from holdings where item_id = 2`, want{"holding_count": "holds 1, and is counted as 0"}},
		"holding invented":  {`insert into holdings values (2, 1, 1, 'eve')`, want{"holding_count": "user eve"}},
		"badge not held":    {`insert into worn_badges values ('bob', 2), ('ada', 11)`, want{"badge_not_held": "user ada, item 11; user bob, item 2"}},
		"like deleted":      {`delete from likes`, want{"like_count": "message m: counted as 1, with 0 likes"}},
		"message deleted":   {`delete from messages`, want{"like_count": "message m: counted as 0, with 1 likes"}},
		"index invalid": {`update pg_index set indisvalid = false where indexrelid = 'likes_pkey'::regclass`,
			want{"guard_missing": "likes: unique"}},
		"index partial": {`alter table users drop constraint users_name_key_key; create unique index on users (name_key) where uid > 'b'`,
			want{"guard_missing": "users: unique (name_key)"}},
		"index rebuilt": {`alter table likes drop constraint likes_pkey; create unique index on likes (liker_uid, message_id)`, want{}},
		"unlogged":      {`alter table receipts set unlogged`, want{"not_durable": "the table receipts is unlogged"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, databaseURL := storetest.Open(t, "")
			require.NoError(t, settle(t.Context(), storetest.Connect(t, databaseURL, store.Options{Timeout: time.Minute}), ""))
			run(t, databaseURL, c.sql)
			report, err := audit.Run(t.Context(), s, nil, "")
			require.NoError(t, err)
			got := found(report)
			require.Len(t, got, len(c.want), "%v", got)
			for check, example := range c.want {
				require.Contains(t, got[check], example, "%v", got)
			}
			for _, d := range report.Discrepancies {
				require.NotEmpty(t, d.Problem, d.Check)
			}
		})
	}
}

func spend(key, uid string) string {
	return fmt.Sprintf(`insert into spends (idempotent, uid, item_id, quantity, purpose, caller, request_key) values ('%s', '%s', 10, 1, 'use', 'shop', 'k')`, key, uid)
}

func TestExamplesAreBounded(t *testing.T) {
	t.Parallel()
	s, databaseURL := storetest.Open(t, "")
	run(t, databaseURL, `insert into user_backpack (idempotent, uid, item_id, quantity, remaining) select '10_3_' || n, 'ada', 10, 1, 1 from generate_series(1, 5000) n`)
	report, err := audit.Run(t.Context(), s, nil, "")
	require.NoError(t, err)
	first := report.Discrepancies[0]
	require.Equal(t, "receipt_missing", first.Check)
	require.EqualValues(t, 5000, first.Count)
	require.Len(t, first.Examples, report.MaxExamples)
}

// The server is the test's own, for its fsync and its roles.
func TestReadOnlyRoleOnABusyDatabase(t *testing.T) {
	t.Parallel()
	server, err := servers.StartPostgres(t.Context(), servers.PostgresOptions{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	writer := storetest.Connect(t, server.URL(), store.Options{Timeout: time.Minute})
	require.NoError(t, writer.Migrate(t.Context(), nil))
	storetest.Apply(t, writer, "")
	run(t, server.URL(), `create role auditor login password 'secret'; alter role auditor set default_transaction_read_only = on;
		grant usage on schema grantworker to auditor; grant select on all tables in schema grantworker to auditor`)
	readerURL, err := url.Parse(server.URL())
	require.NoError(t, err)
	readerURL.User = url.UserPassword("auditor", "secret")
	reader := storetest.Connect(t, readerURL.String(), store.Options{ReadOnly: true, Timeout: time.Minute})

	busy, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	defer stop()
	var writers errgroup.Group
	for w := range 3 {
		writers.Go(func() (err error) {
			for n := 0; err == nil && busy.Err() == nil; n++ {
				err = settle(context.WithoutCancel(busy), writer, fmt.Sprintf("-%d-%d", w, n))
			}
			return err
		})
	}
	for grew, receipts := 0, int64(0); grew < 15; {
		report, err := audit.Run(busy, reader, nil, "")
		require.NoError(t, err)
		require.Empty(t, report.Discrepancies)
		if report.Receipts > receipts {
			grew, receipts = grew+1, report.Receipts
		}
	}
	stop()
	require.NoError(t, writers.Wait())

	// An audit that needed a row's lock, or the rules', would wait here for ever.
	holder, err := pgx.Connect(t.Context(), server.URL())
	require.NoError(t, err)
	defer holder.Close(t.Context())
	_, err = holder.Exec(t.Context(), `begin; select pg_advisory_xact_lock(7454127460279872370);
		lock grantworker.receipts, grantworker.user_backpack, grantworker.item_config, grantworker.holdings in exclusive mode`)
	require.NoError(t, err)
	bounded, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err = audit.Run(bounded, reader, nil, "")
	require.NoError(t, err)
}

package catalog_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/files/catalogfile"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	catalogs "github.com/grantworker/grantworker/store/catalog"
)

func TestTwoAppliesThatCountDifferentItemsBothFinish(t *testing.T) {
	t.Parallel()
	const before = `items:
- {id: 1, name: Gem, kind: consumable}
- {id: 2, name: Key, kind: consumable}`
	r := storetest.New(t, before)
	// The pause stands for a commit's time on a disk. The limit ends what would go on for ever.
	r.Exec(`create sequence announcements;
		create function announced() returns trigger language plpgsql as $$ begin
			if nextval('announcements') > 20 then raise 'the applies keep undoing each other''s announcement'; end if;
			perform pg_sleep(0.01);
			return null;
		end $$;
		create trigger announced after update of recounted on grantworker.rules
			for each row when (new.recounted is not null) execute function announced()`)

	// Both get under way behind a pause's lock.
	release := r.Hold(`select from grantworker.rules for update`)
	applied := make(chan error, 2)
	for _, name := range []string{"Gem,", "Key,"} {
		next, err := catalogfile.Parse([]byte(strings.Replace(before, name, name+" stock: 5,", 1)))
		require.NoError(t, err)
		s := r.Replica()
		go func() {
			_, err := catalogs.Apply(t.Context(), s, next, "ada")
			applied <- err
		}()
	}
	r.AwaitBlocked(2)
	release()
	require.NoError(t, <-applied)
	require.NoError(t, <-applied)
}

// Notes that the apply has deleted stay in the table until it commits, so a scan
// for each item would hold grants up for items times notes.
func TestAnApplyDoesNotScanAllNotesForEachItem(t *testing.T) {
	t.Parallel()
	before := "items:"
	for id := 1; id <= 50; id++ {
		before += fmt.Sprintf("\n- {id: %d, name: Gem %[1]d, kind: consumable}", id)
	}
	r := storetest.New(t, before)
	r.Exec(`insert into grantworker.recount_changes select 1 + n / 400, 1, 0, 'ada' from generate_series(0, 19999) n;
		create table scans (n bigint);
		create function scanned() returns trigger language plpgsql as $$ begin
			insert into scans values (pg_stat_get_xact_numscans('grantworker.recount_changes'::regclass));
			return null;
		end $$;
		create trigger scanned after insert on grantworker.catalogs execute function scanned()`)
	storetest.Apply(t, r.Store, strings.ReplaceAll(before, "}", ", stock: 5}"))
	require.Equal(t, []string{"few"}, r.Rows(`select case when n < 10 then 'few' else n::text end from scans`))
}

func TestAnInterruptedApplyEndsTheNoting(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, "items: [{id: 1, name: Gem, kind: consumable}]")
	next, err := catalogfile.Parse([]byte("items: [{id: 1, name: Gem, kind: consumable, stock: 5}]"))
	require.NoError(t, err)
	release := r.Hold(`lock grantworker.ledger`)

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	applied := make(chan error, 1)
	go func() {
		_, err := catalogs.Apply(ctx, r.Store, next, "ada")
		applied <- err
	}()
	r.AwaitBlocked(1)
	interrupt()
	release()
	require.ErrorIs(t, <-applied, context.Canceled)

	storetest.Settle(t, r.Store, `{"type":"purchase","order_id":"A","uid":"ada","item_id":1}`)
	require.Empty(t, r.Rows(`select uid from grantworker.recount_changes`))
}

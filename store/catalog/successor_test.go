package catalog_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/files/catalogfile"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	catalogs "github.com/grantworker/grantworker/store/catalog"
)

func TestAnEndMovesOnlyUntilItHasPassed(t *testing.T) {
	t.Parallel()
	const gem = "items:\n- {id: 1, name: Gem, kind: consumable}\n"
	token := func(year string) string {
		return gem + "- {id: 2, name: Token, kind: consumable, valid_until: " + year + "-01-01T00:00:00Z}\n"
	}
	r := storetest.New(t, token("2141"))
	storetest.Settle(t, r.Store, `{"type":"purchase","order_id":"A","uid":"ada","item_id":2}`)
	_, err := try(t, r, token("2014"))
	require.ErrorContains(t, err, "check the year")
	storetest.Apply(t, r.Store, token("2142"))
	// A transaction that is under way would not notice SetTime.
	r.Exec(`create table clock as select timestamptz '2141-06-01Z' shows;
		create or replace function grantworker.now() returns timestamptz language sql stable return (select shows from clock)`)
	require.Equal(t, []string{"1"}, r.Rows(`select remaining from grantworker.user_backpack`))

	// The end passes while an apply waits for the grants that are under way.
	later, err := catalogfile.Parse([]byte(token("2143")))
	require.NoError(t, err)
	release := r.Hold(`select pg_advisory_xact_lock_shared(7454127460279872370)`)
	applied := make(chan error, 1)
	go func() {
		_, err := catalogs.Apply(t.Context(), r.Store, later, "ada")
		applied <- err
	}()
	r.AwaitBlocked(1)
	r.Exec(`update clock set shows = '2142-06-01Z'`)
	release()
	require.ErrorContains(t, <-applied, "ended at 2142-01-01T00:00:00Z")

	storetest.Apply(t, r.Store, gem)
	_, err = try(t, r, gem+"- {id: 2, name: Token, kind: consumable}")
	require.ErrorContains(t, err, "never returns")
	require.Equal(t, []string{"0"}, r.Rows(`select remaining from grantworker.user_backpack`))

	change, err := try(t, r, token("2142")+"- {id: 3, name: Old, kind: consumable, valid_until: 2020-01-01T00:00:00Z}\n"+
		"- {id: 4, name: Pack, kind: bundle, contains: [{item_id: 2}, {item_id: 3, optional: true}]}")
	require.NoError(t, err)
	require.Regexp(t, `^item 3 "Old" has already ended.*\nitem 4 "Pack" is refused from 2142.*$`, strings.Join(change.Warnings, "\n"))
}

func TestKindsAndBundlesChangeOnlyWhereNoGrantSuffers(t *testing.T) {
	t.Parallel()
	const before = `items:
- {id: 1, name: Gem, kind: consumable}
- {id: 2, name: Club, kind: pass, lasts: 1d}
- {id: 3, name: Boost, kind: consumable, lasts: 1h}
- {id: 4, name: Pack, kind: bundle, contains: [{item_id: 1}]}
- {id: 5, name: Unused, kind: pass, lasts: 2d}`
	r := storetest.New(t, before)
	storetest.Settle(t, r.Store, storetest.Many(4, `{"type":"purchase","order_id":%[1]d,"uid":%[1]d,"item_id":%[1]d}`)...)
	for _, c := range [][3]string{
		{"Gem, kind: consumable", "Gem, kind: pass, lasts: 1d", "granted as a consumable, so it cannot become a pass"},
		{"Club, kind: pass", "Club, kind: consumable", "granted as a pass"},
		{"consumable, lasts: 1h", "badge", "granted with an end"},
		{"bundle, contains: [{item_id: 1}]", "consumable", "granted as a bundle"},
		{"Gem,", "Gem, retired: true,", `the bundle 4 "Pack" requires the retired item 1 "Gem"`},
	} {
		_, err := try(t, r, strings.Replace(before, c[0], c[1], 1))
		require.ErrorContains(t, err, c[2])
	}

	// Older catalogs could hold a bundle that a retired item voids.
	r.Exec(`update grantworker.catalogs set document = jsonb_set(document::jsonb, '{items,0,retired}', 'true');
		update grantworker.rules set rules_version = rules_version + 1`)
	voided := strings.Replace(before, "Gem,", "Gem, retired: true,", 1)
	for changes, text := range []string{voided, strings.Replace(voided, "Unused, kind: pass", "Unused, kind: consumable", 1)} {
		change, err := try(t, r, text)
		require.NoError(t, err)
		require.Len(t, change.Changes, changes)
		require.Contains(t, strings.Join(change.Warnings, "\n"), `item 4 "Pack" is always refused`)
	}
	change, err := try(t, r, strings.Replace(voided, "{item_id: 1}", "{item_id: 1, optional: true}, {item_id: 3}", 1))
	require.NoError(t, err)
	require.Empty(t, change.Warnings)
}

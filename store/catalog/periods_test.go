package catalog_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/internal/files/catalogfile"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	catalogs "github.com/grantworker/grantworker/store/catalog"
)

func instant(t *testing.T, text string) time.Time {
	t.Helper()
	at, err := time.Parse(time.RFC3339, text)
	require.NoError(t, err)
	return at
}

// try applies a catalog, whose dry run must say the same.
func try(t *testing.T, r *storetest.Rig, text string) (catalogs.Change, error) {
	t.Helper()
	next, err := catalogfile.Parse([]byte(text))
	require.NoError(t, err)
	preview, previewErr := catalogs.Preview(t.Context(), r.Store, next)
	change, err := catalogs.Apply(t.Context(), r.Store, next, "ada")
	require.Equal(t, preview, change)
	require.Equal(t, previewErr == nil, err == nil)
	return change, err
}

func TestPeriodsEndWhereTheClocksChange(t *testing.T) {
	for _, c := range []struct {
		zone    string
		per     catalog.Per
		at, end string
	}{
		{"Europe/Berlin", catalog.Day, "2023-03-26T00:00:00+01:00", "2023-03-27T00:00:00+02:00"},
		{"Europe/Berlin", catalog.Week, "2023-10-29T23:59:59+01:00", "2023-10-30T00:00:00+01:00"},
		{"Europe/Berlin", catalog.Month, "2023-10-01T00:00:00+02:00", "2023-11-01T00:00:00+01:00"},
		// Havana skips one midnight a year, and has another twice. Santiago goes back just before it.
		{"America/Havana", catalog.Day, "2023-03-11T12:00:00-05:00", "2023-03-12T01:00:00-04:00"},
		{"America/Havana", catalog.Day, "2023-11-04T12:00:00-04:00", "2023-11-05T00:00:00-04:00"},
		{"America/Santiago", catalog.Day, "2023-04-01T23:30:00-03:00", "2023-04-02T00:00:00-04:00"},
		// Samoa left out a whole day.
		{"Pacific/Apia", catalog.Day, "2011-12-29T12:00:00-10:00", "2011-12-31T00:00:00+14:00"},
	} {
		rules := catalog.NewRules(catalog.Catalog{Timezone: c.zone})
		require.Equal(t, c.end, rules.PeriodEnd(&catalog.Item{MaxPerUser: 1, Per: c.per}, instant(t, c.at)).Format(time.RFC3339), c)
	}
}

func TestGoAndPostgresAgreeOnEveryPeriodOfAYear(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, "")
	for _, zone := range []string{"UTC", "Europe/Berlin", "America/Havana", "America/Santiago", "Australia/Lord_Howe", "Pacific/Kiritimati", "Pacific/Pago_Pago"} {
		for _, per := range []catalog.Per{catalog.Day, catalog.Week, catalog.Month} {
			rules, item := catalog.NewRules(catalog.Catalog{Timezone: zone}), &catalog.Item{MaxPerUser: 1, Per: per}
			var times, want []string
			for at := instant(t, "2022-12-20T12:00:00Z"); at.Year() < 2024; {
				end := rules.PeriodEnd(item, at)
				last, period := end.Add(-time.Microsecond), rules.Period(item, at)
				require.Equal(t, period, rules.Period(item, last))
				require.Less(t, period, rules.Period(item, end))
				times, want, at = append(times, at.Format(time.RFC3339), last.Format(time.RFC3339Nano)), append(want, period, period), end
			}
			require.Equal(t, want, r.Rows(fmt.Sprintf(`select grantworker.period('%s', '%s', unnest('{%s}'::timestamptz[]))`, per, zone, strings.Join(times, ","))))
		}
	}
}

func TestAChangedLimitOrZoneIsCountedAndExplained(t *testing.T) {
	t.Parallel()
	text := func(zone, limit string) string {
		return "timezone: " + zone + "\nitems: [{id: 1, name: Gem, kind: consumable}, {id: 2, name: Pack, kind: bundle, contains: [{item_id: 1}], " + limit + "}]"
	}
	order := func(id, uid string, quantity int) string {
		return fmt.Sprintf(`{"type":"purchase","order_id":%q,"uid":%q,"item_id":2,"quantity":%d}`, id, uid, quantity)
	}
	r := storetest.New(t, text("UTC", "max_per_user: 2, per: day"))
	r.SetTime(instant(t, "2041-01-01T10:00:00Z"))
	storetest.Settle(t, r.Store, order("A", "ada", 2), order("B", "bob", 1))
	r.SetTime(instant(t, "2041-01-01T20:00:00Z")) // In Tokyo it is the next day.
	storetest.Settle(t, r.Store, order("C", "eve", 2))

	for i, c := range []struct {
		zone, limit, period string
		full, freed         int
	}{
		{"UTC", "max_per_user: 1, per: day", "the current day ends at 2041-01-02T00:00:00Z", 3, 0},
		{"Asia/Tokyo", "max_per_user: 1, per: day", "the current day ends at 2041-01-03T00:00:00+09:00 instead of 2041-01-02T09:00:00+09:00", 1, 2},
		{"Asia/Tokyo", "max_per_user: 2, per: week", "the current week ends at 2041-01-07T00:00:00+09:00 instead of 2041-01-03T00:00:00+09:00", 2, 0},
		{"Asia/Tokyo", "max_per_user: 2", "the limit no longer resets", 2, 0},
		{"UTC", "max_per_user: 1, per: month", "the current month ends at 2041-02-01T00:00:00Z", 3, 0},
	} {
		change, err := try(t, r, text(c.zone, c.limit))
		require.NoError(t, err)
		require.Equal(t, []string{fmt.Sprintf(`item 2 "Pack": %s; users already at the limit: %d; users who get room again: %d`, c.period, c.full, c.freed)}, change.Effects)
		require.Equal(t, []string{"refused limit_reached"}, storetest.Settle(t, r.Store, order(fmt.Sprint(i), "eve", 1)))
		require.Empty(t, r.Audit(), c)
		require.Equal(t, []string{"ada 2", "bob 1", "eve 2"}, r.Rows(`select uid || ' ' || held from grantworker.holdings order by 1`), "no stale holding is left")
	}
	_, err := try(t, r, text("UTC", "max_per_user: 1"))
	require.ErrorContains(t, err, "a user has been granted 2")
	require.Equal(t, []string{"revoked", "granted"}, storetest.Settle(t, r.Store, `{"type":"refund","order_id":"C"}`, order("D", "eve", 1)))

	// A refund still finds its counts after the bundle has left the file, in another zone.
	storetest.Apply(t, r.Store, "timezone: Asia/Tokyo\nitems: [{id: 1, name: Gem, kind: consumable}]")
	storetest.Settle(t, r.Store, `{"type":"refund","order_id":"A"}`)
	require.Empty(t, r.Audit())
	require.Empty(t, r.Rows(`select uid from grantworker.holdings`))
}

func TestPeriodsChangedUnderLoadMissNoGrant(t *testing.T) {
	t.Parallel()
	text := func(zone, limit string) string {
		return fmt.Sprintf("timezone: %s\nitems: [{id: 1, name: Gem, kind: consumable, %s}, {id: 2, name: Pack, kind: bundle, contains: [{item_id: 1}], %[2]s}]", zone, limit)
	}
	r := storetest.New(t, text("UTC", ""))
	stop := r.KeepSettling(func(round int) []string {
		at := time.Date(2020, 1, 1, 7*round, 0, 0, 0, time.UTC).Format(time.RFC3339)
		return append(storetest.Many(5, fmt.Sprintf(`{"type":"purchase","order_id":"%d-%%[1]d","uid":%%[1]d,"item_id":2,"deliver_at":%q}`, round, at)),
			storetest.Many(2, fmt.Sprintf(`{"type":"refund","order_id":"%d-%%d"}`, round-round%3))...)
	})
	for _, next := range []string{
		text("UTC", "max_per_user: 2, per: day, stock: 999999"), text("Asia/Tokyo", "max_per_user: 2, per: day"),
		text("Asia/Tokyo", "max_per_user: 99, per: week, stock: 999999"), text("UTC", "max_per_user: 99999"), text("UTC", "max_per_user: 3, per: day"),
	} {
		storetest.Apply(t, r.Store, next)
		require.Empty(t, r.Audit(), next)
	}
	stop()
	require.Empty(t, r.Audit())
}

func TestAZoneThatPostgresLacksIsRefused(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, "")
	r.Exec(`create view public.pg_timezone_names as select 'UTC' "name";
		do $$ begin execute format('alter database %I set search_path = public, pg_catalog', current_database()); end $$`)
	r.Store = r.Replica()
	_, err := try(t, r, "timezone: Asia/Tokyo\nitems: [{id: 1, name: Gem, kind: consumable}]")
	require.ErrorContains(t, err, "Postgres does not know the timezone Asia/Tokyo")
}

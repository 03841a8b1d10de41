package catalogfile_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/internal/files/catalogfile"
)

const economy = `timezone: Europe/Berlin
items:
  - {id: 1, name: Coin, kind: consumable}
  - {id: 2, name: Club, kind: pass, lasts: 14d}
  - {id: 3, name: Snowflake, kind: consumable, valid_until: 2031-03-01T00:00:00+01:00}
  - {id: 4, name: Boost, kind: consumable, lasts: 1h30m}
  - {id: 5, name: Medal, kind: badge}
  - id: 6
    name: Sledge
    kind: consumable
    price: [{item_id: 1, quantity: 40}, {item_id: 3, quantity: 5}]
    on_sale: {from: 2031-01-01T00:00:00Z, until: 2031-02-01T00:00:00Z}
  - {id: 7, name: Chest, kind: bundle, stock: 9, max_per_user: 1, per: week,
     contains: [{item_id: 1, quantity: 800}, {item_id: 6, optional: true}]}
  - {id: 8, name: Sack, kind: bundle, contains: [{item_id: 1, quantity: 70}], price: [{item_id: 3}]}
rewards: {registration: {items: [{item_id: 4}]}}
rename_card: 1
`

func parse(t *testing.T, text string) catalog.Catalog {
	t.Helper()
	c, err := catalogfile.Parse([]byte(text))
	require.NoError(t, err)
	return c
}

func TestEndsLimitsAndPricesAreRead(t *testing.T) {
	c := parse(t, economy)
	require.Equal(t, "Europe/Berlin", c.Timezone)
	require.Equal(t, 14*24*time.Hour, c.Items[1].Lasts.Duration())
	require.Equal(t, time.Date(2031, 2, 28, 23, 0, 0, 0, time.UTC), c.Items[2].ValidUntil.UTC())
	require.Equal(t, 90*time.Minute, c.Items[3].Lasts.Duration())
	require.Equal(t, catalog.Item{
		ID: 7, Name: "Chest", Kind: catalog.Bundle, Stock: new(int64(9)), MaxPerUser: 1, Per: catalog.Week,
		Contains: []grants.Line{{ItemID: 1, Quantity: 800}, {ItemID: 6, Quantity: 1}}, Optional: []int64{6},
	}, c.Items[6])
	requireRoundTrip(t, c)
}

// Apply stores nothing if it sees no change, so each key has to show.
func TestEachEditIsOneChange(t *testing.T) {
	const end = "2031-03-01T00:00:00+01:00"
	rules := catalog.NewRules(parse(t, economy))
	for _, c := range []struct{ old, new, change string }{
		{"Europe/Berlin", "UTC", "timezone from Europe/Berlin to UTC"},
		{"14d", "1m", "lasts from 14 days to 1 minute"},
		{"kind: pass", "kind: consumable", "kind from pass to consumable"},
		{end, "2031-03-01T00:00:00.5+01:00", "valid_until from 2031-02-28T23:00:00Z to 2031-02-28T23:00:00.5Z"},
		{"quantity: 40", "quantity: 41", "price from"},
		{"from: 2031-01-01T00:00:00Z, ", "", "start of sale from 2031-01-01T00:00:00Z to none"},
		{"2031-02-01", "2031-02-02", "end of sale"},
		{"per: week", "per: Day", "max_per_user from 1 per week to 1 per day"},
		{"optional: true", "optional: false", "optional items from [6] to []"},
		{"kind: bundle, contains", "kind: bundle, stock: 1, contains", "stock from unlimited to 1"},
		{"14d", "336h", ""},
		{end, "2031-02-28 23:00 UTC", ""},
		{end, "'2031-02-28t23:00:00z'", ""},
		{end, "2031-03-01 7:00:00 +0800", ""},
		{end, "2031-02-28 18:00:00-05", ""},
	} {
		changes := rules.Changes(parse(t, strings.Replace(economy, c.old, c.new, 1)))
		require.Len(t, changes, min(1, len(c.change)), c.new)
		require.Contains(t, strings.Join(changes, ""), c.change)
	}
}

func TestOneSlipInEndsLimitsOrPricesGivesOneMistake(t *testing.T) {
	const end = "2031-03-01T00:00:00+01:00"
	requireOneMistakeEach(t, economy, []slip{
		{"Europe/Berlin", "Europe/Bonn", "no place in the tz database"},
		{"Europe/Berlin", "CET", "an area and a city"},
		{"Europe/Berlin", "+08:00", "an area and a city"},
		{"Europe/Berlin", "Local", "depends on the machine"},
		{"Europe/Berlin", "", "timezone is empty"},
		{"timezone", "time_zone", "did you mean timezone?"},
		{", lasts: 14d", "", "pass 2 has no lasts"},
		{"lasts: 14d", "duration: 14d", "did you mean lasts?"},
		{"14d", "14", "with its letter"},
		{"14d", "1M", "with its letter"},
		{"14d", "1.5d", "with its letter"},
		{"14d", "-1d", "with its letter"},
		{"14d", "0d", "1s or more"},
		{"14d", "36501d", "100 years"},
		{"14d", "999999999999d", "100 years"},
		{"14d", "14d, valid_until: " + end, "its own end"},
		{"14d", "14d, contains: [{item_id: 1}]", "only a bundle"},
		{"kind: badge", "kind: badge, lasts: 1d", "badge 5 cannot have lasts"},
		{"kind: badge", "kind: badge, per: day", "always held once"},
		{"kind: badge", "kind: badge, optional: true", "entry of a bundle's contains"},
		{"kind: badge", "kind: badge, on_sale: {until: " + end + "}", "no price"},
		{"stock: 9", "valid_until: " + end, "bundle 7 cannot have valid_until"},
		{end, "2031-03-01", "write 2031-03-01T00:00:00Z"},
		{end, "2031-03-01 08:30", "no zone; write 2031-03-01T08:30:00Z"},
		{end, "2031-02-30T00:00:00Z", "no time on the calendar"},
		{end, "0001-01-01T00:00:00Z", "since 1970"},
		{end, "01.03.2031", "a time with its zone"},
		{end, "1930000000", "a time with its zone"},
		{"max_per_user: 1, ", "", "per but no max_per_user"},
		{"max_per_user: 1", "max_per_user: one", "plain digits"},
		{"per: week", "per: weekly", "day, week or month"},
		{"optional: true", "optional: maybe", "true or false"},
		{"{item_id: 4}", "{item_id: 4, optional: true}", "entry of a bundle's contains"},
		{"item_id: 1, quantity: 40", "item_id: 6", "the item itself"},
		{"item_id: 1, quantity: 40", "item_id: 2", "a pass, which cannot be spent"},
		{"item_id: 1, quantity: 40", "item_id: 99", "not under items"},
		{"item_id: 1, quantity: 40", "item_id: 3", "twice"},
		{"quantity: 40", "quantity: 0", "from 1 to"},
		{"price: [{item_id: 1, quantity: 40}, {item_id: 3, quantity: 5}]", "price: 40", "list the consumables"},
		{"price: [{item_id: 3}]", "price: []", "list the consumables"},
		{"price: [{item_id: 3}]", "price: [{item_id: 1, quantity: 70}]", "contains its whole price"},
		{"from: 2031-01-01", "from: 2031-02-01", "which is never"},
		{"until: 2031-02", "to: 2031-02", "did you mean until?"},
		{"{from: 2031-01-01T00:00:00Z, until: 2031-02-01T00:00:00Z}", "true", "from, until"},
		{"{from: 2031-01-01T00:00:00Z, until: 2031-02-01T00:00:00Z}", "{}", "on_sale is empty"},
		{"rename_card: 1", "rename_card: 2", "a pass, which cannot be spent"},
	})
}

package decide_test

import (
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/grants/decide"
)

// The store's property test covers random histories. These are the rules that
// its model leaves out, and the order in which rules apply.

func exampleRules() *catalog.Rules {
	none := int64(0)
	return catalog.NewRules(catalog.Catalog{
		Items: []catalog.Item{
			{ID: 1, Kind: catalog.Consumable},
			{ID: 2, Kind: catalog.Badge},
			{ID: 3, Kind: catalog.Badge, Stock: &none},
			{ID: 4, Kind: catalog.Consumable, Retired: true},
			{ID: 8, Kind: catalog.Bundle, Contains: []grants.Line{{ItemID: 1, Quantity: 2}, {ItemID: 3, Quantity: 1}}},
			{ID: 9, Kind: catalog.Bundle, Contains: []grants.Line{{ItemID: 4, Quantity: 1}}},
		},
		Sources: []catalog.Source{{Name: "old", Number: 100, AllowedItems: []int64{1}, Retired: true}},
	})
}

func TestRules(t *testing.T) {
	const order = `{"type":"purchase","order_id":"A","uid":1,`
	const later = `"deliver_at":"2999-01-01T00:00:00Z",`
	receipt := func(r decide.Entry) func(*catalog.Rules, *decide.Facts) {
		return func(_ *catalog.Rules, f *decide.Facts) { r.Revision = 1; f.Entries[r.Boundary] = &r }
	}
	registrationReward := func(items ...grants.Line) func(*catalog.Rules, *decide.Facts) {
		return func(r *catalog.Rules, _ *decide.Facts) {
			r.Catalog.Rewards.Registration = &catalog.Reward{Items: items}
		}
	}
	pause := func(r *catalog.Rules, _ *decide.Facts) { r.PausedSources[grants.SourcePurchase] = true }
	oneCard := grants.Lines{{ItemID: 1, Quantity: 1}}
	orderA := grants.Boundary{Source: grants.SourcePurchase, BusinessID: "A"}

	for name, c := range map[string]struct {
		given       func(*catalog.Rules, *decide.Facts)
		event, want string
	}{
		"malformed before its receipt": {receipt(decide.Entry{Boundary: orderA, UID: "1"}), order + `"item_id":0}`, "parked malformed"},
		"receipt before scheduled":     {receipt(decide.Entry{Boundary: orderA, UID: "1", Asked: oneCard}), order + later + `"item_id":1}`, "duplicate"},
		"scheduled before paused":      {pause, order + later + `"item_id":1}`, "parked scheduled"},
		"paused before unknown":        {pause, order + `"item_id":77}`, "parked paused"},
		"unknown before retired":       {nil, order + `"items":[{"item_id":4},{"item_id":77}]}`, "parked unknown_item"},
		"retired before cap":           {nil, order + `"items":[{"item_id":2,"quantity":2},{"item_id":9}]}`, "refused retired 2:2,9:1"},
		"cap before stock":             {nil, order + `"item_id":3,"quantity":2}`, "refused limit_reached 3:2"},
		"an order is all or nothing":   {nil, order + `"items":[{"item_id":1},{"item_id":3}]}`, "refused sold_out 1:1,3:1"},
		"a pause holds no refund":      {pause, `{"type":"refund","order_id":"A"}`, "revoked"},
		"an import matches on its uid": {receipt(decide.Entry{Boundary: orderA, UID: "1", Imported: true}), order + `"item_id":2}`, "duplicate"},
		"but not another uid":          {receipt(decide.Entry{Boundary: orderA, UID: "2", Imported: true}), order + `"item_id":2}`, "parked conflict"},
		"a removed source grants none": {nil, `{"type":"old","id":"A","uid":1,"item_id":1}`, "parked unknown_type"},
		"but still knows its receipts": {
			receipt(decide.Entry{Source: 100, BusinessID: "A", UID: "1", Asked: oneCard}),
			`{"type":"old","id":"A","uid":1,"item_id":1}`, "duplicate",
		},
		"a closed campaign is not scheduled": {
			func(r *catalog.Rules, _ *decide.Facts) { r.ClosedCampaigns["c"] = true },
			`{"type":"campaign","campaign":"c","uid":1,` + later + `"item_id":1}`, "refused cancelled 1:1",
		},
		"no reward in the catalog":    {nil, `{"type":"registration","uid":1}`, "parked unknown_type"},
		"no reward that can be given": {registrationReward(grants.Line{ItemID: 3, Quantity: 1}), `{"type":"registration","uid":1}`, "refused sold_out"},
		"rewards come one by one, bundles whole": {
			registrationReward(grants.Line{ItemID: 8, Quantity: 1}, grants.Line{ItemID: 2, Quantity: 1}, grants.Line{ItemID: 1, Quantity: 5}),
			`{"type":"registration","uid":1,"name":"\u0000"}`, "granted  1:5,2:1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			rules, facts := exampleRules(), decide.NewFacts()
			if facts.Now = time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC); c.given != nil {
				c.given(rules, facts)
			}
			batch := decide.Batch{Events: []grants.Event{grants.Decode("", []byte(c.event))}}
			facts.ReadMore = func(decide.Needs) error { return nil }
			verdicts, _, err := decide.NewPlan(1).Decide(rules, facts, batch)
			require.NoError(t, err)
			v := verdicts[0]
			require.Equal(t, c.want, strings.TrimSpace(string(v.Outcome)+" "+string(v.Reason)+" "+v.Items.String()))
		})
	}
}

// Go brings its own edition of Unicode, and a new one gives some stored names another key.
func TestNameKeysFollowTheUnicodeOfTheLastMigration(t *testing.T) {
	for _, edition := range []string{unicode.Version, norm.Version, cases.UnicodeVersion} {
		require.Equal(t, "17.0.0", edition, "add a migration that runs rekeyNames again, then name the new edition here")
	}
}

func TestUserNamesThatLookAlikeShareAKey(t *testing.T) {
	key := func(name string) string {
		n, err := decide.NewUserName("1", name)
		require.NoError(t, err, name)
		return n.Key
	}
	for _, same := range [][2]string{
		{"Ada", " ada "}, {"é", "e\u0301"}, {"ＡＤＡ", "ada"}, {"Straße", "STRASSE"}, {"ΟΔΟΣ", "οδος"}, {"a\u200bda", "ada"}, {"a  b", "a\u00a0b"},
		{"ada\u2800", "ada"}, {"\U0001d159ada", "ada"}, {"ada\u2800\u2800l", "ada l"}, {"ada\U00013441l", "ada l"}, {"a\ufffcda\U00016fe4", "ada"},
		{"ada\u3164", "ada"}, {"ada\uffff", "ada"}, {"\u0301ada", "ada"}, {"ada\u2800\u0301\u0308", "ada"}, {"e\u200d\u0301", "é"},
	} {
		require.Equal(t, key(same[0]), key(same[1]))
	}
	require.NotEqual(t, key("é"), key("e"))
	require.NotEqual(t, key("कि"), key("क"))
	for _, visible := range []string{strings.Repeat("海", 32), "⠁⠙⠁", "¯¯", "❤\ufe0f", "น้ำ"} {
		require.NotEmpty(t, key(visible))
	}
	for _, bad := range []string{
		"", " ", "\u200b", "a\x00", "a\u202eb", "\xff", strings.Repeat("a", 33),
		"\u2800 \u2800", "\U0001d159", "\u303f", "\ufffc", "\u3164", "\uffa0", "\u115f\u1160", "\u0308", "\u20dd", "\u3164\u0301 \u0345",
	} {
		_, err := decide.NewUserName("1", bad)
		require.Error(t, err, "%q", bad)
	}
}

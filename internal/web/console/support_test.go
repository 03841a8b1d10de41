package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/internal/files/catalogfile"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
)

const supportTokens = `[
	{"name":"mei","token":"support-secret","scopes":["adjust"],"ceilings":{"revoke":600,"reinstate":600}},
	{"name":"ops","token":"ops-secret","scopes":["read","operate"]}]`

// game is a fleet whose clock a test moves on, from twelve days ago.
type game struct {
	*fleettest.Fleet
	t   *testing.T
	now time.Time
}

func newGame(t *testing.T) *game {
	g := &game{newFleet(t), t, time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, -12)}
	g.Settings["GRANT_API_TOKENS"] = supportTokens
	storetest.Apply(t, g.Store, strings.Replace(string(catalogfile.Example()), "items:\n", `items:
  - {id: 50, name: Monthly pass, kind: pass, lasts: 30d}
  - {id: 51, name: Double XP, kind: consumable, lasts: 7d, price: [{item_id: 10, quantity: 5}]}
`, 1))
	return g
}

func (g *game) after(d time.Duration) *game {
	g.now = g.now.Add(d)
	execute(g.t, g.Fleet, fmt.Sprintf(`create or replace function grantworker.now() returns timestamptz language sql stable return '%s'::timestamptz`, g.now.Format(time.RFC3339)))
	return g
}

func (g *game) settle(events ...string) { storetest.Settle(g.t, g.Store, events...) }

func (g *game) ask(uid string, r decide.Request) {
	r.Caller, r.Key, r.UID = "game", fmt.Sprint(g.now.Unix()), uid
	_, err := g.Store.Answer(g.t.Context(), r)
	require.NoError(g.t, err)
}

// start lets the clock run again.
func (g *game) start() *fleettest.Replica {
	execute(g.t, g.Fleet, `create or replace function grantworker.now() returns timestamptz language sql stable return statement_timestamp()`)
	return g.Start()
}

func (b browser) entries() []string {
	return b.evaluate[[]string](`[...document.querySelectorAll(".history > li")].map(li => li.innerText.replace(/\s+/g, " ").slice(20))`)
}

func TestHelpingAUserInABrowser(t *testing.T) {
	t.Parallel()
	g := newGame(t)
	g.after(time.Hour).settle(`{"type":"registration","uid":20001,"name":"Ada"}`, `{"type":"registration","uid":20002,"name":"Ζωή Straße 2"}`)
	g.after(time.Hour).settle(`{"type":"purchase","order_id":"A1001","uid":20001,"item_id":10,"quantity":79}`)
	g.after(time.Hour).settle(`{"type":"purchase","order_id":"A1002","uid":20001,"item_id":100}`)
	for n := range 30 {
		g.after(7 * time.Hour).settle(fmt.Sprintf(`{"type":"checkin","id":"20001:%d","uid":20001,"item_id":10,"quantity":5}`, n))
	}
	g.after(time.Hour).ask("20001", decide.Request{Use: grants.Line{ItemID: 10, Quantity: 90}, Reason: "chest"})
	name, err := decide.NewUserName("20001", "Ζωή Straße")
	require.NoError(t, err)
	g.after(time.Hour).ask("20001", decide.Request{Rename: name})
	g.after(time.Hour).ask("20001", decide.Request{Buy: &decide.Buy{ItemID: 51, Quantity: 2}})
	g.after(time.Hour).settle(`{"type":"purchase","order_id":"A1003","uid":20001,"items":[{"item_id":50},{"item_id":51}]}`,
		`{"type":"purchase","order_id":"A1004","uid":20001,"item_id":11,"quantity":3}`, `{"type":"campaign","campaign":"new-year","uid":20001,"item_id":11}`)
	g.after(time.Hour).settle(`{"type":"refund","order_id":"A1002"}`)
	g.after(time.Hour).settle(`{"type":"quest","id":"Q7","uid":20001,"item_id":10}`, `{"type":"like","message_id":"20002","author_uid":"poet","liker_uid":"fan"}`)
	b := newBrowser(t)
	b.signIn(g.start().URL)

	b.search("ΖΩΉ STRASSE")
	require.Regexp(t, `Ζωή Straße\s+user 20001\s+Ζωή Straße 2\s+user 20002`, b.text("#names"))
	b.inspect("search-names")
	b.press("#names a")
	require.Regexp(t, `Monthly pass\s+2\d days\s+Ends .*\s+Double XP\s+3\s+2 until`, b.text("#backpack"))
	entries := b.entries()
	require.Contains(t, entries[0], "Parked quest Q7")
	require.Regexp(t, `^Refunded order A1002 .* −2 Rename card −500 Gem`, entries[1])
	require.Subset(t, entries, []string{`Spent on "chest" −90 Gem`, `Changed name from "Ada" to "Ζωή Straße" −1 Rename card`})
	require.NotRegexp(t, `\brows?\b|receipt|ledger`, b.text("main"))
	b.inspect("user")
	b.press("#next")
	require.Len(t, append(entries, b.entries()...), 41)
	b.press("#previous")
	require.Equal(t, entries, b.entries())
	b.fill("#item", "10")
	b.fill("#kind", "corrected")
	b.fill("#to", g.now.Format(time.DateOnly))
	b.press("#filter")
	require.Equal(t, entries[1:2], b.entries())

	b.press(".history a")
	require.Contains(t, b.entries(), `Spent on "chest" Of these, 11 × Gem came from here. −90 Gem`)
	require.Regexp(t, `Gem\s+0 left\s+500 given\s+500 taken back`, b.text("#items"))
	b.inspect("order")
	b.press("#reinstate")
	require.Contains(t, b.text("#previewed"), `This gives 2 × Rename card, 500 × Gem to "Ζωή Straße" (user "20001")`)
	b.fill("#note", "The bank withdrew the chargeback")
	b.press("#confirm")
	require.Contains(t, b.entries()[0], "Reinstated order A1002 By mei (console): The bank withdrew the chargeback")
	b.press("#revoke")
	b.inspect("revoke")
	b.fill("#note", "It did not after all")
	b.press("#confirm")
	require.Contains(t, b.text("#done"), "Took back 2 × Rename card, 500 × Gem")

	b.press("#owner a")
	b.press("#give")
	b.fill("#item", "100")
	b.load(http.StatusUnprocessableEntity, click("#preview"))
	require.Contains(t, b.text(".alert"), "502 units, and the ceiling is 100")
	b.fill("#item", "10")
	b.fill("#quantity", "100")
	b.press("#preview")
	b.inspect("give")
	b.fill("#note", " ")
	b.load(http.StatusUnprocessableEntity, click("#confirm"))
	b.fill("#note", "Sorry for the trouble")
	b.press("#confirm")
	b.load(http.StatusOK, chromedp.Reload())
	b.press("#take")
	b.fill("#item", "51")
	b.fill("#quantity", "5")
	b.fill("#ticket", "T-4711")
	b.press("#preview")
	b.fill("#note", "Got through a bug")
	b.press("#confirm")
	require.Contains(t, b.text("#done"), "2 × Double XP less than was asked")
	require.Regexp(t, `^Taken by support for ticket T-4711 .* −3 Double XP\|Given by support .* \+100 Gem\|Revoked order A1002`, strings.Join(b.entries(), "|"))
	b.inspect("user-adjusted")

	b.search("\u202a\u200b20002\u202c\ufeff ")
	require.Regexp(t, `User 20002(?s:.*)Message 20002 of user poet\s+counted`, b.text("#ids"))
	b.inspect("search-ids")
	for text, title := range map[string]string{"poet": "User poet", "Q7": "Quest Q7", "T-4711": "Ticket T-4711:20001", "10_3_A1001": "Order A1001", "new-year": "Campaign new-year"} {
		b.search(text)
		require.Contains(t, b.text("h1"), title)
	}
}

func TestOnlyAdjustChangesABackpack(t *testing.T) {
	t.Parallel()
	g := newGame(t)
	g.settle(`{"type":"purchase","order_id":"a/../b?","uid":"q\"uote","item_id":10}`)
	replica := g.Start()
	ops, mei := signIn(t, replica, "ops-secret"), signIn(t, replica, "support-secret")
	for _, verb := range []string{"give", "take", "revoke", "reinstate"} {
		ops.want("POST /console/"+verb, url.Values{"note": {"why"}}, http.StatusForbidden)
	}
	require.NotContains(t, ops.want("GET /console/user?uid=q%22uote", nil, 200), "/console/give")
	mei.want("GET /console/pause", nil, http.StatusForbidden)

	preview := mei.want("GET /console/give?uid=u&key=k&item=10&quantity=7", nil, 200)
	_, confirm, _ := strings.Cut(preview, `name="confirm" value="`)
	for _, form := range []string{"one", "one", "another"} {
		mei.want("POST /console/give", url.Values{"form": {form}, "uid": {"u"}, "key": {"k"}, "item": {"10"}, "quantity": {"7"}, "note": {"why"}, "confirm": {confirm[:32]}}, 303)
	}
	require.Equal(t, []string{"7"}, g.Rows(`select sum(remaining) from grantworker.user_backpack where uid = 'u'`))
	for path, status := range map[string]int{
		"user": 400, "user?uid=%ff": 400, "user?uid=nobody": 200, "user?uid=u&before=x": 400, "user?uid=u&before=1_1_1_%00": 400, "user?uid=u&item=x": 400,
		"user?uid=u&from=1": 400, "user?uid=u&before=-999999999999999999_0_0_": 400, "order?id=1": 400, "order?source=purchase&id=a/../b%3F": 200, "order?source=none&id=1": 200,
		"revoke?source=purchase&id=none": 422, "reinstate?source=like&id=1": 422, "give?uid=u&item=10&quantity=-1": 422, "take?uid=nobody": 400, "search?q=%E2%80%8B": 200,
		"campaigns/none": 404, "campaigns/none/recipients.csv": 404, "report?from=2020-01-01": 400, "report?to=2020-01-01": 200, "report?item=999": 200,
	} {
		mei.want("GET /console/"+path, nil, status)
	}
}

func TestCampaignsAndTheReportInABrowser(t *testing.T) {
	t.Parallel()
	g := newGame(t)
	for day := range 11 {
		g.after(24 * time.Hour).settle(fmt.Sprintf(`{"type":"purchase","order_id":"A%d","uid":1,"item_id":100,"quantity":%d}`, day, 200+day*370%290))
		g.ask("1", decide.Request{Use: grants.Line{ItemID: 10, Quantity: int64(60_000 + day*37_000%50_000)}})
	}
	g.settle(storetest.Many(40, `{"type":"campaign","campaign":"new-year","uid":"200%02d","item_id":3}`)...)
	g.settle(storetest.Many(9, `{"type":"campaign","campaign":"lantern","uid":"200%02d","item_id":11,"deliver_at":"2100-01-01T00:00:00Z"}`)...)
	g.settle(`{"type":"campaign","campaign":"new-year","uid":"20010b","item_id":77}`, `{"type":"refund","order_id":"A3"}`, `{"type":"checkin","id":"c","uid":2,"item_id":10,"quantity":50}`)
	replica := g.start()
	b := newBrowser(t)
	b.signIn(replica.URL + "/console/campaigns")
	require.Regexp(t, `lantern scheduled(?s:.*)new-year held up(?s:.*)Granted 10\s+Refused 30\s+Parked 1`, b.text(".events"))
	b.inspect("campaigns")
	b.press(`a[href$="new-year"]`)
	require.Contains(t, b.text("#recipients"), "20010b")
	b.inspect("campaign")
	b.press("#next")
	require.Equal(t, 16, b.evaluate[int](`document.querySelectorAll("#recipients li").length`))
	b.press("#recipients li time ~ a")
	require.Equal(t, "new-year", b.text("#campaign"))

	b.press(`nav a[href="/console/report"]`)
	granted := g.Rows(`select to_char(sum(quantity), 'FM999,999,999') from grantworker.user_backpack where item_id = 10`)[0]
	require.Contains(t, b.text(".legend"), "Granted "+granted)
	require.Equal(t, 11, b.evaluate[int](`document.querySelectorAll(".chart rect.second:not([height='0'])").length`))
	b.inspect("report")
	b.press(`#totals a[href$="item=3"]`)
	require.Regexp(t, `campaign\s+10\s+0\s+0\s+0\s+10`, b.text("#sources"))

	v := signIn(t, replica, "ops-secret")
	require.Equal(t, 42, strings.Count(v.want("GET /console/campaigns/new-year/recipients.csv", nil, 200), "\n"))
	require.Contains(t, v.want("GET /console/report/figures.csv", nil, 200), ",checkin,10,Gem,50,")
	require.Equal(t, "attachment; filename=report.csv", v.header.Get("Content-Disposition"))
}

// In Santiago, 7 September 2025 began at 01:00.
func TestTheReportsDaysAreWholeWhereMidnightIsSkipped(t *testing.T) {
	t.Parallel()
	g := newGame(t)
	storetest.Apply(t, g.Store, "timezone: America/Santiago\nitems: [{id: 10, name: Gem, kind: consumable}]")
	g.now = time.Date(2025, 9, 7, 3, 30, 0, 0, time.UTC)
	g.after(0).settle(`{"type":"purchase","order_id":"late on the 6th","uid":1,"item_id":10,"quantity":6}`)
	g.after(23 * time.Hour).settle(`{"type":"purchase","order_id":"late on the 7th","uid":1,"item_id":10,"quantity":7}`)
	v := signIn(t, g.start(), "ops-secret")
	for _, day := range []string{"6", "7"} {
		rows := strings.Fields(v.want("GET /console/report/figures.csv?from=2025-09-0"+day+"&to=2025-09-0"+day, nil, 200))
		require.Len(t, rows, 2)
		require.Contains(t, rows[1], "2025-09-0"+day+",purchase,10,Gem,"+day+",")
	}
}

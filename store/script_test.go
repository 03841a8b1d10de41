package store_test

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
	"github.com/grantworker/grantworker/store/report"
)

// A script is steps on separate lines or between semicolons, each of which may end in "=> what it wants".
// Without that, the step only has to succeed. Items are written as gem:100, and times as 6d12h from the start.
//
//	order ID ITEMS, gift CAMPAIGN ITEMS      upstreams' events, which take user=, until=, deliver= and sent=
//	quest ID ITEMS                           the same of a source that the script declares
//	refund ID [#REFUND] [ITEMS], reverse ID [#REFUND]
//	revoke ID, reinstate ID, give TICKET ITEMS, take TICKET ITEMS
//	spend ITEM, buy KEY ITEM [PRICE]
//	has ITEMS                                the whole backpack, with ends: gem:5 boost:1@7d vip@30d
//	says TEXT                                part of the last event's or request's sentence
//	release, retry, results                  parked events that are due; all of them; the ids and revisions so far
//	at TIME, pause WHAT, resume WHAT, edit OLD | NEW, legacy (the refunds so far came before the upgrade)

const scriptCatalog = `
timezone: Europe/Berlin
items:
  - {id: 1, name: gem, kind: consumable, skus: [gems]}
  - {id: 2, name: medal, kind: badge}
  - {id: 3, name: sword, kind: consumable, max_per_user: 1, price: [{item_id: 1, quantity: 300}]}
  - {id: 4, name: relic, kind: consumable, stock: 2, price: [{item_id: 1, quantity: 10}]}
  - {id: 5, name: boost, kind: consumable, lasts: 7d}
  - {id: 6, name: token, kind: consumable, valid_until: 2086-04-04T00:00:00+01:00}
  - {id: 7, name: vip, kind: pass, lasts: 30d, price: [{item_id: 1, quantity: 50}]}
  - {id: 8, name: daily, kind: consumable, max_per_user: 1, per: day, price: [{item_id: 1}]}
  - {id: 9, name: monthly, kind: consumable, max_per_user: 1, per: month}
  - {id: 10, name: potion, kind: consumable, price: [{item_id: 4}]}
  - id: 11
    name: cloak
    kind: consumable
    price: [{item_id: 1, quantity: 100}, {item_id: 6, quantity: 5}]
    on_sale: {from: 2086-03-26T00:00:00+01:00, until: 2086-03-28T00:00:00+01:00}
  - {id: 20, name: pack, kind: bundle, contains: [{item_id: 1, quantity: 500}, {item_id: 10}]}
  - {id: 21, name: starter, kind: bundle, max_per_user: 1, contains: [{item_id: 1, quantity: 20}, {item_id: 7}]}
  - {id: 22, name: weekly, kind: bundle, max_per_user: 1, per: week, contains: [{item_id: 1, quantity: 80}]}
  - {id: 23, name: crate, kind: bundle, stock: 2, contains: [{item_id: 10, quantity: 2}], price: [{item_id: 1, quantity: 30}]}
  - {id: 24, name: kit, kind: bundle, contains: [{item_id: 10}, {item_id: 3, optional: true}, {item_id: 6, optional: true}], price: [{item_id: 1}]}
`

var scriptItems = map[int64]string{
	1: "gem", 2: "medal", 3: "sword", 4: "relic", 5: "boost", 6: "token", 7: "vip", 8: "daily", 9: "monthly", 10: "potion", 11: "cloak",
	20: "pack", 21: "starter", 22: "weekly", 23: "crate", 24: "kit",
}

// start is the beginning of Monday, 25 March in Berlin, where the clocks go forward on the next Sunday.
var start = time.Date(2086, 3, 24, 23, 0, 0, 0, time.UTC)

const day = 24 * time.Hour

// stage is a rig that can be used again and again. Its clock stands still, so that ends are exact.
type stage struct {
	*storetest.Rig
	test *testing.T
	now  time.Time
}

func newStage(t *testing.T) *stage {
	s := &stage{Rig: storetest.New(t, ""), test: t}
	s.Exec(`create table clock as select now() at;
		create or replace function grantworker.now() returns timestamptz language sql stable return (select at from public.clock)`)
	return s
}

func (s *stage) setClock(to time.Time) {
	s.now = to
	s.Exec(`update clock set at = '` + to.Format(time.RFC3339) + `'`)
}

func (s *stage) reset(catalog string) {
	s.Exec(`do $$ declare name text; begin
		for name in select tablename from pg_tables where schemaname = 'grantworker' and tablename !~ '^(rules|schema_)' loop
			execute 'delete from grantworker.' || name;
		end loop;
		update grantworker.rules set rules_version = rules_version + 1; end $$;
		delete from grantworker.parked_counts -- last, since a trigger writes to it`)
	s.setClock(start)
	storetest.Apply(s.test, s.Store, catalog)
}

// player plays scripts on one replica.
type player struct {
	*stage
	t       require.TestingT
	replica *store.Store
	catalog string
	// together puts events that follow each other into one batch.
	together bool
	sentence string
}

func (s *stage) begin(t require.TestingT) *player {
	s.reset(scriptCatalog)
	return &player{stage: s, t: t, replica: s.Store, catalog: scriptCatalog}
}

// playAll plays each script with every event by itself, and then in batches as large as it allows.
func playAll(t *testing.T, scripts map[string]string) {
	t.Parallel()
	s := newStage(t)
	for _, name := range slices.Sorted(maps.Keys(scripts)) {
		t.Run(name, func(t *testing.T) {
			for _, together := range []bool{false, true} {
				p := s.begin(t)
				p.together = together
				p.play(scripts[name])
				require.Empty(t, p.Audit())
			}
		})
	}
}

type step struct {
	text, verb, rest, want string
	id, refundID           string
	items                  grants.Lines
	options                map[string]string
}

func parseStep(text string) step {
	command, want, _ := strings.Cut(text, "=>")
	s := step{text: text, want: strings.TrimSpace(want), options: map[string]string{"user": "1"}}
	s.verb, s.rest, _ = strings.Cut(strings.TrimSpace(command), " ")
	for word := range strings.FieldsSeq(s.rest) {
		name, number, _ := strings.Cut(word, ":")
		quantity, _ := strconv.ParseInt(cmp.Or(number, "1"), 10, 64)
		if key, value, isOption := strings.Cut(word, "="); isOption {
			s.options[key] = value
		} else if word[0] == '#' {
			s.refundID = word[1:]
		} else if sku, isSKU := strings.CutPrefix(name, "sku."); isSKU {
			s.items = append(s.items, grants.Line{SKU: sku, Quantity: quantity})
		} else if id := itemNamed(name); id != 0 {
			s.items = append(s.items, grants.Line{ItemID: id, Quantity: quantity})
		} else {
			s.id = word
		}
	}
	return s
}

func itemNamed(name string) int64 {
	for id, known := range scriptItems {
		if known == name {
			return id
		}
	}
	return 0
}

// timeOf is zero for no text.
func timeOf(text string) time.Time {
	days, rest, found := strings.Cut(text, "d")
	if !found {
		return time.Time{}
	}
	n, _ := strconv.Atoi(days)
	more, _ := time.ParseDuration(rest)
	return start.Add(time.Duration(n)*day + more)
}

var eventTypes = map[string]string{
	"order": grants.TypePurchase, "gift": grants.TypeCampaign, "refund": grants.TypeRefund, "reverse": grants.TypeReversal,
	"revoke": grants.TypeRefund, "reinstate": grants.TypeReversal, "give": grants.TypeAdjustment, "take": grants.TypeAdjustment, "quest": "quest",
}

func (p *player) event(s step) grants.Event {
	e := grants.Event{
		Type: eventTypes[s.verb], ID: s.id, UID: s.options["user"], Items: s.items, RefundID: s.refundID, Source: s.options["source"],
		DeliverAt: timeOf(s.options["deliver"]), ValidUntil: timeOf(s.options["until"]), Takes: s.verb == "take",
		ByOperator: slices.Contains([]string{"revoke", "reinstate", "give", "take"}, s.verb),
	}
	if s.verb == "gift" {
		e.Campaign, e.ID = e.ID, ""
	}
	if !e.ByOperator {
		e = grants.Decode(e.Type, e.AppendJSON(nil))
		e.ReceivedAt = cmp.Or(timeOf(s.options["sent"]), p.now)
	}
	return e
}

// play returns what each step came to, in words.
func (p *player) play(script string) (got []string) {
	var steps []step
	for text := range strings.FieldsFuncSeq(script, func(r rune) bool { return r == ';' || r == '\n' }) {
		if text = strings.TrimSpace(text); text != "" {
			steps = append(steps, parseStep(text))
		}
	}
	for len(got) < len(steps) {
		from := len(got)
		var events []grants.Event
		for _, s := range steps[from:] {
			if eventTypes[s.verb] == "" || len(events) > 0 && !p.together {
				break
			}
			events = append(events, p.event(s))
		}
		if events == nil {
			got = append(got, p.do(steps[from]))
		} else {
			got = append(got, p.settle(events)...)
		}
		for i := from; i < len(got); i++ {
			p.compare(steps[i], got[i])
		}
	}
	return got
}

// compare looks at items only if the step names any, and "gem:0" names none. A step that wants "any" may end as it likes.
func (p *player) compare(s step, got string) {
	if s.want == "" {
		require.Regexp(p.t, `^($|granted|revoked|partly_revoked|reinstated|done)`, got, "%s (together: %t)", s.text, p.together)
	} else if s.want != "any" && (strings.Contains(s.want, ":") || !strings.HasPrefix(got, s.want+" ") || eventTypes[s.verb] == "") {
		require.Equal(p.t, strings.TrimSuffix(s.want, " gem:0"), got, "%s (together: %t)", s.text, p.together)
	}
}

func (p *player) settle(events []grants.Event) (got []string) {
	verdicts, err := p.replica.Settle(p.test.Context(), events)
	require.NoError(p.t, err)
	for i, words := range storetest.Outcomes(verdicts) {
		v := verdicts[i]
		var short, leftOut grants.Lines
		for i, units := range v.Spent {
			short = append(short, grants.Line{ItemID: v.Items[i].ItemID, Quantity: units})
		}
		for _, out := range v.LeftOut {
			leftOut = append(leftOut, grants.Line{ItemID: out.ItemID, Quantity: out.Quantity})
		}
		p.sentence = v.Detail
		got = append(got, words+listed("", v.Items)+listed(" short", short)+listed(" without", leftOut)+listed(" repaid", v.Repaid))
	}
	return got
}

func listed(heading string, lines grants.Lines) (words string) {
	for _, line := range lines {
		if line.Quantity != 0 {
			words, heading = fmt.Sprintf("%s%s %s:%d", words, heading, scriptItems[line.ItemID], line.Quantity), ""
		}
	}
	return words
}

func (p *player) do(s step) string {
	ctx := p.test.Context()
	switch s.verb {
	case "spend", "buy":
		return p.ask(s)
	case "has":
		want, _, _ := strings.Cut(s.rest, " user=")
		require.Equal(p.t, want, cmp.Or(p.backpack(s.options["user"]), "nothing"), "%s (together: %t)", s.text, p.together)
	case "says":
		require.Contains(p.t, p.sentence, s.rest)
	case "at":
		p.setClock(timeOf(s.rest))
	case "release":
		return p.release()
	case "retry":
		tally, err := admin.RetryParked(ctx, p.replica, report.ParkedFilter{}, operator)
		require.NoError(p.t, err)
		return string(tally[0].Outcome)
	case "results":
		var words []string
		for _, r := range settledResults(p.t, p.replica) {
			words = append(words, fmt.Sprintf("%s@%d", r.ID, r.Revision))
		}
		return strings.Join(words, " ")
	case "pause", "resume":
		target, act := action.PauseTarget{Source: s.id}, admin.Pause
		if s.id == "" {
			target.ItemID = s.items[0].ItemID
		}
		if s.verb == "resume" {
			act = admin.Resume
		}
		require.NoError(p.t, errorOf(act(ctx, p.replica, operator, target)))
	case "edit":
		from, to, _ := strings.Cut(s.rest, " | ")
		require.Contains(p.t, p.catalog, from)
		p.catalog = strings.Replace(p.catalog, from, to, 1)
		storetest.Apply(p.test, p.replica, p.catalog)
	case "legacy":
		p.Exec(`update grantworker.ledger set act = 'unnamed refund' where act = 'refund'`)
	default:
		require.Fail(p.t, "unknown step", s.text)
	}
	return ""
}

func (p *player) ask(s step) string {
	r := decide.Request{Caller: "g", Key: cmp.Or(s.id, rand.Text()), UID: s.options["user"], Use: s.items[0]}
	if s.verb == "buy" {
		r.Use, r.Buy = grants.Line{}, &decide.Buy{ItemID: r.Use.ItemID, Quantity: r.Use.Quantity}
		r.Buy.Price = append(r.Buy.Price, s.items[1:]...)
	}
	a, err := p.replica.Answer(p.test.Context(), r)
	require.NoError(p.t, err)
	words := string(cmp.Or(a.Denial, "done"))
	if p.sentence = a.Detail; a.Bought != nil {
		words, p.sentence = words+listed("", a.Bought.Items)+listed(" for", a.Bought.Paid), a.Bought.LeftOut
	}
	if a.Repeated {
		words += " again"
	}
	return words
}

// release goes on until nothing is due, and returns the outcomes of what has left the parked events.
func (p *player) release() string {
	var outcomes []string
	for {
		_, verdicts, err := p.replica.Release(p.test.Context(), 100)
		require.NoError(p.t, err)
		if len(verdicts) == 0 {
			return cmp.Or(strings.Join(outcomes, ", "), "nothing")
		}
		outcomes = append(outcomes, storetest.Outcomes(slices.DeleteFunc(verdicts, func(v grants.Verdict) bool { return v.Outcome == grants.Waiting }))...)
	}
}

func (p *player) backpack(uid string) string {
	return strings.Join(p.Rows(`
		select name || case when kind = 'pass' then '' else ':' || sum(remaining) end
			|| coalesce('@' || extract(epoch from max(b.valid_until) - '`+start.Format(time.RFC3339)+`')::float / 86400 || 'd', '')
		from grantworker.user_backpack b join grantworker.item_config on id = item_id, lateral (select case when kind <> 'pass' then b.valid_until end ends) e
		where uid = '`+uid+`' and remaining > 0 group by id, ends order by id, ends`), " ")
}

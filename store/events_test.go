package store_test

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/files/catalogfile"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
	"github.com/grantworker/grantworker/store/catalog"
	"github.com/grantworker/grantworker/store/report"
)

// shop is a rig whose catalog has SKUs and a declared source.
type shop struct {
	*storetest.Rig
	t *testing.T
}

func shopCatalog(gemSKUs, packSKUs, ignored string) string {
	return fmt.Sprintf(`
items:
  - {id: 10, name: Gem, kind: consumable, skus: [%s]}
  - {id: 11, name: Lantern, kind: consumable, skus: [lantern], max_per_user: 1}
  - {id: 100, name: Pack, kind: bundle, skus: [%s], contains: [{item_id: 10, quantity: 500}]}
rewards: {like: {more_than: 10, items: [{item_id: 10}]}}
sources: [{name: checkin, number: 100, allowed_items: [10]}]
ignore_fields: [%s]`, gemSKUs, packSKUs, ignored)
}

func newShop(t *testing.T) shop {
	t.Parallel()
	return shop{storetest.New(t, shopCatalog("gem", "pack, 'pack:2,b'", "")), t}
}

func purchaseOf(id, rest string) string {
	return `{"type":"purchase","order_id":"` + id + `","uid":1,` + rest + `}`
}

// settles settles each line by itself, and wants the same outcome of each.
func (s shop) settles(want string, lines ...string) {
	s.t.Helper()
	for _, line := range lines {
		require.Equal(s.t, []string{want}, storetest.Settle(s.t, s.Store, line), line)
	}
}

func (s shop) releases(want ...string) {
	s.t.Helper()
	_, verdicts, err := s.Release(s.t.Context(), 100)
	require.NoError(s.t, err)
	require.Equal(s.t, want, storetest.Outcomes(verdicts))
}

func (s shop) lastParked() report.ParkedFilter {
	id, err := strconv.ParseInt(s.Rows(`select max(id) from grantworker.parked_events`)[0], 10, 64)
	require.NoError(s.t, err)
	return report.ParkedFilter{IDs: []int64{id}}
}

var shopkeeper = action.Operator{Name: "ada"}

func (s shop) discardLast() {
	s.t.Helper()
	_, err := admin.DiscardParked(s.t.Context(), s.Store, s.lastParked(), shopkeeper)
	require.NoError(s.t, err)
}

func (s shop) correctLast(line string, want grants.Outcome) {
	s.t.Helper()
	tally, err := admin.CorrectParked(s.t.Context(), s.Store, s.lastParked().IDs[0], []byte(line), shopkeeper)
	require.NoError(s.t, err)
	require.Equal(s.t, want, tally[0].Outcome)
}

func (s shop) retryLast(want grants.Outcome) {
	s.t.Helper()
	tally, err := admin.RetryParked(s.t.Context(), s.Store, s.lastParked(), shopkeeper)
	require.NoError(s.t, err)
	require.Equal(s.t, want, tally[0].Outcome)
}

func (s shop) holdsGems(want string) {
	s.t.Helper()
	require.Equal(s.t, []string{want}, s.Rows(`select coalesce(sum(remaining), 0) from grantworker.user_backpack where item_id = 10`))
	require.Empty(s.t, s.Audit())
}

// parkedByFirstRelease stores an event as that release parked it.
func (s shop) parkedByFirstRelease(line string, reason grants.Reason) {
	e := storetest.Events(line)[0]
	digest, id := e.Digest(), "'"+e.ID+"'"
	if reason == grants.Malformed {
		digest = e.PayloadDigest()
	}
	if len(e.ID) > grants.MaxIDBytes {
		id = "null"
	}
	s.Exec(fmt.Sprintf(`insert into grantworker.parked_events (digest, type, source, business_id, uid, reason, detail, payload)
		values ('\x%s', 'purchase', 'purchase', %s, '%s', '%s', '', '%s')`, hex.EncodeToString(digest[:]), id, e.UID, reason, line))
}

func TestAnOrderBySKUHappensOnceWhereverTheSKUGoes(t *testing.T) {
	s := newShop(t)
	bySKU, byID := purchaseOf("A", `"sku":"pack:2,b"`), purchaseOf("A", `"item_id":100`)
	s.settles("granted", bySKU, purchaseOf("B", `"sku":"gem"`), purchaseOf("C", `"item_id":10`), purchaseOf("D", `"sku":"lantern"`),
		purchaseOf("E", `"items":[{"sku":"gem"},{"item_id":10,"sku":"pack"}]`))
	s.settles("refused limit_reached", purchaseOf("F", `"sku":"lantern"`))
	require.Equal(t, []string{"100:1:pack%3A2%2Cb 10:500", "10:1:gem 10:1", "10:1 10:1", "11:1:lantern 11:1", "10:1,10:1:gem 10:2", "11:1:lantern "},
		s.Rows(`select asked || ' ' || given from grantworker.receipts order by business_id`))
	s.settles("duplicate", bySKU, byID, purchaseOf("A", `"sku":"pack"`), purchaseOf("C", `"sku":"gem"`), purchaseOf("E", `"item_id":10,"qty":2`))
	s.settles("parked conflict", purchaseOf("A", `"sku":"gem"`), purchaseOf("B", `"sku":"gem","quantity":2`))
	s.settles("parked unknown_item", purchaseOf("G", `"sku":"new"`), purchaseOf("G", `"sku":"other"`), purchaseOf("C", `"sku":"new"`))

	storetest.Apply(t, s.Store, shopCatalog("'pack:2,b', new", "", ""))
	s.releases("granted", "unknown_item", "duplicate")
	s.settles("duplicate", bySKU, byID, purchaseOf("B", `"sku":"gem"`))
	s.settles("revoked", `{"type":"refund","order_id":"A"}`, `{"type":"refund","order_id":"H"}`)
	s.settles("refused refunded", purchaseOf("H", `"sku":"none-such"`))
	s.settles("duplicate", bySKU, purchaseOf("H", `"sku":"none-such"`))
	s.holdsGems("5")
}

func TestAnAmbiguousEventWaitsForTheCatalogOrAPerson(t *testing.T) {
	s := newShop(t)
	paid, lapsing := purchaseOf("A", `"item_id":10,"amountPaid":499`), purchaseOf("B", `"item_id":10,"quantity":2,"valid_until":1`)
	s.settles("parked ambiguous", paid, lapsing)
	s.settles("duplicate", paid)
	storetest.Apply(t, s.Store, shopCatalog("", "", "amount_paid, valid_until"))
	s.releases("granted", "granted")
	storetest.Apply(t, s.Store, shopCatalog("", "", ""))
	s.settles("duplicate", paid, lapsing)

	counted := purchaseOf("C", `"item_id":10,"count":7`)
	s.settles("parked ambiguous", counted)
	s.correctLast(purchaseOf("C", `"item_id":10`), grants.Granted)
	s.settles("duplicate", counted)

	s.settles("parked ambiguous", purchaseOf("D", `"item_id":10,"amount":500`))
	revoked, err := admin.Revoke(t.Context(), s.Store, admin.Revocation{OrderID: "D", By: action.Operator{Name: "ada", Note: "fraud"}})
	require.NoError(t, err)
	require.EqualValues(t, 1, revoked.Cancelled)
	s.holdsGems("4")
}

func TestAPartialRefundNeverPassesForAnotherRefund(t *testing.T) {
	s := newShop(t)
	s.settles("granted", purchaseOf("A", `"item_id":10,"quantity":10`))
	second := `{"type":"refund","order_id":"A","voidedQuantity":2}`
	s.settles("parked ambiguous", `{"type":"refund","order_id":"A","voidedQuantity":1}`, second)
	s.discardLast()
	storetest.Apply(t, s.Store, shopCatalog("", "", "voided_quantity"))
	s.settles("duplicate", second)
	s.holdsGems("10")
	s.settles("revoked", `{"type":"refund","order_id":"A"}`)
	s.holdsGems("0")
}

func TestAStandInIDIsMalformedUnlessItWasSettled(t *testing.T) {
	s := newShop(t)
	like := `{"type":"like","message_id":7,"author_uid":1,"liker_uid":"%s"}`
	s.settles("granted", purchaseOf("A", `"item_id":10`), `{"type":"purchase","order_id":"B","uid":2,"item_id":10}`)
	s.settles("counted", fmt.Sprintf(like, "2"))
	s.Exec(`update grantworker.ledger set business_id = 'undefined' where business_id = 'A';
		update grantworker.ledger set uid = 'null' where uid = '2'; update grantworker.likes set liker_uid = 'None'`)

	s.settles("duplicate", purchaseOf("undefined", `"item_id":10`), `{"type":"purchase","order_id":"B","uid":"null","item_id":10}`, fmt.Sprintf(like, "None"))
	s.settles("parked malformed", purchaseOf("undefined", `"item_id":11`), purchaseOf("NaN", `"item_id":10,"at":1`), purchaseOf("NaN", `"item_id":10,"at":2`),
		`{"type":"purchase","order_id":"C","uid":"[object object]","item_id":10}`, fmt.Sprintf(like, "nil"),
		`{"type":"refund","order_id":"NULL"}`, `{"type":"refund","order_id":"undefined","uid":"null"}`)
	s.settles("granted", purchaseOf("C", `"item_id":10`), purchaseOf("0", `"item_id":10`), purchaseOf("{id}", `"item_id":10`))
	s.settles("revoked", `{"type":"refund","order_id":"undefined"}`, `{"type":"refund","order_id":"B","uid":"null"}`)
	s.holdsGems("3")
}

func TestARefundThatLacksItsSourceParks(t *testing.T) {
	s := newShop(t)
	refund := func(id, rest string) string { return `{"type":"refund","order_id":"` + id + `"` + rest + `}` }
	s.settles("granted", storetest.Many(5, `{"type":"checkin","id":"C%d","uid":1,"item_id":10}`)...)

	s.settles("parked conflict", refund("C1", ""))
	require.Contains(t, s.Rows(`select detail from grantworker.parked_events`)[0], `add "source":"checkin"`)
	s.settles("duplicate", refund("C1", ""))
	s.retryLast(grants.Parked)
	s.settles("refused refunded", purchaseOf("C1", `"item_id":10`))
	s.discardLast()
	s.settles("duplicate", purchaseOf("C1", `"item_id":10`))

	s.settles("parked conflict", refund("C2", `,"uid":1`))
	s.correctLast(refund("C2", `,"source":"checkin"`), grants.Revoked)
	s.settles("duplicate", refund("C2", `,"uid":1`))
	s.settles("granted", purchaseOf("C2", `"item_id":10`))

	s.settles("parked conflict", refund("C3", ""))
	s.correctLast(refund("C3", `,"source":"purchase"`), grants.Revoked)
	s.settles("refused refunded", purchaseOf("C3", `"item_id":10`))

	s.settles("granted", purchaseOf("C4", `"item_id":10`))
	s.settles("revoked", refund("C4", ""))

	s.settles("parked scheduled", `{"type":"checkin","id":"C6","uid":1,"item_id":10,"deliver_at":"2999-01-01T00:00:00Z"}`)
	s.settles("parked conflict", refund("C6", ""))

	s.settles("parked conflict", refund("C5", `,"refund_id":"R1"`), refund("C5", `,"refund_id":"R2"`))
	s.discardLast()
	s.discardLast()
	s.settles("granted", purchaseOf("C5", `"item_id":10`))

	// A reversal must not be used up on the receipt that its parked refund wrote.
	s.settles("granted", `{"type":"checkin","id":"C7","uid":1,"item_id":10}`)
	s.settles("parked conflict", refund("C7", ""), `{"type":"refund_reversal","order_id":"C7"}`)
	s.correctLast(`{"type":"refund_reversal","order_id":"C7","source":"checkin"}`, grants.Parked)
	s.holdsGems("7")
}

func TestWhatTheFirstReleaseHeldBackStaysSo(t *testing.T) {
	s := newShop(t)
	token := strings.Repeat("t", 143)
	for i, line := range []string{
		purchaseOf(token+"1", `"item_id":10`), purchaseOf("B", `"sku":"gem"`), purchaseOf("C", `"items":[{"item_id":10,"quantity":""}]`),
	} {
		s.parkedByFirstRelease(line, grants.Malformed)
		s.settles("duplicate", line)
		s.correctLast(purchaseOf("short"+strconv.Itoa(i), `"item_id":10`), grants.Granted)
		s.settles("duplicate", line)
	}
	s.parkedByFirstRelease(purchaseOf(token+"2", `"item_id":10`), grants.Malformed)
	s.retryLast(grants.Granted)

	for _, line := range []string{purchaseOf("D", `"item_id":10,"count":5`), purchaseOf("none", `"item_id":10`)} {
		s.parkedByFirstRelease(line, grants.Paused)
		s.settles("duplicate", line)
		s.discardLast()
		s.settles("duplicate", line)
	}
	s.parkedByFirstRelease(purchaseOf("E", `"item_id":10,"count":5`), grants.Paused)
	s.retryLast(grants.Parked)
	s.correctLast(purchaseOf("E", `"item_id":10,"quantity":1`), grants.Granted)
	s.holdsGems("5")
}

func TestSKUsAndIgnoredFieldsAreChangesOfTheCatalog(t *testing.T) {
	s := newShop(t)
	s.settles("granted", purchaseOf("A", `"sku":"lantern"`))
	next, err := catalogfile.Parse([]byte(strings.Replace(shopCatalog("lantern", "'pack:2,b', pack", "count"), "  - {id: 11", "# ", 1)))
	require.NoError(t, err)
	change, err := catalog.Apply(t.Context(), s.Store, next, "ada")
	require.NoError(t, err)
	require.Equal(t, []string{
		`change item 10 "Gem": skus from ["gem"] to ["lantern"]`, `retire item 11 "Lantern"`, `change item 11 "Lantern": skus from ["lantern"] to none`,
		`change events: ignore_fields from none to ["count"]`,
	}, change.Changes)
	s.settles("granted", purchaseOf("B", `"sku":"lantern"`))
	s.holdsGems("1")
}

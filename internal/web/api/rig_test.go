package api_test

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
)

func TestMain(m *testing.M) { os.Exit(servertest.Main(m)) }

const tokens = `[
	{"name":"shop","token":"shop-secret","scopes":["read","spend","buy","send:purchase","send:refund","send:refund_reversal","send:like","send:registration","send:campaign","send:quest","send:checkin"]},
	{"name":"game","token":"game-secret","scopes":["spend"]},
	{"name":"site","token":"site-secret","scopes":["read"]},
	{"name":"till","token":"till-secret","scopes":["send:purchase"]},
	{"name":"stall","token":"stall-secret","scopes":["buy"]},
	{"name":"bank","token":"bank-secret","scopes":["send:refund"]},
	{"name":"support","token":"support-secret","scopes":["operate"]}]`

// rig is a fleet with the example catalog: 1 is the rename card, 2 a badge and 10 a gem.
type rig struct {
	*fleettest.Fleet
	t        testing.TB
	replicas []*fleettest.Replica
}

func newRig(t testing.TB, replicas int, changes ...fleettest.Settings) *rig {
	return startOn(t, fleettest.New(t, ""), replicas, changes...)
}

func startOn(t testing.TB, f *fleettest.Fleet, replicas int, changes ...fleettest.Settings) *rig {
	r := &rig{Fleet: f, t: t}
	r.Settings["GRANT_API_TOKENS"], r.Settings["GRANT_DATABASE_POOL_SIZE"] = tokens, "5"
	r.Settings["GRANT_DATABASE_TIMEOUT"], r.Settings["GRANT_REDIS_TIMEOUT"] = "20s", "5s" // for a loaded machine
	for range replicas {
		r.replicas = append(r.replicas, r.Start(changes...))
	}
	// A connection that was opened and never used would hold up the replicas' draining.
	t.Cleanup(http.DefaultClient.CloseIdleConnections)
	return r
}

// call is a request. It has the shop's token and goes to the first replica, unless it says otherwise.
type call struct {
	line, body, key, token string
	replica                int
	// secondKey is sent as another Idempotency-Key.
	secondKey string
	// taken, if set, counts each time that a handler begins to read the body.
	taken *atomic.Int64
}

type answer struct {
	status int
	header http.Header
	body   string
}

// try may be called from any goroutine.
func (r *rig) try(c call) answer {
	method, path, _ := strings.Cut(c.line, " ")
	req, err := http.NewRequestWithContext(r.t.Context(), method, r.replicas[c.replica%len(r.replicas)].URL+path, strings.NewReader(c.body))
	if err != nil {
		return answer{body: err.Error()}
	}
	req.Header.Set("Authorization", "Bearer "+cmp.Or(c.token, "shop-secret"))
	if c.key != "" {
		req.Header.Set("Idempotency-Key", c.key)
	}
	if c.secondKey != "" {
		req.Header.Add("Idempotency-Key", c.secondKey)
	}
	if c.taken != nil {
		req.Header.Set("Expect", "100-continue")
		req = req.WithContext(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{Got100Continue: func() { c.taken.Add(1) }}))
	}
	response, err := http.DefaultClient.Do(req)
	if err != nil {
		return answer{body: err.Error()}
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header, string(body)}
}

// patiently retries as a caller should, since a loaded machine may say "later".
func (r *rig) patiently(c call) (a answer) {
	for range 20 {
		if a = r.try(c); a.status != http.StatusServiceUnavailable && a.field("outcome") != "pending" {
			break
		}
	}
	return a
}

// want checks the status, and that the body has the given members.
func (r *rig) want(c call, status int, members string) answer {
	r.t.Helper()
	a := r.patiently(c)
	a.require(r.t, status, members)
	return a
}

func (a answer) require(t require.TestingT, status int, members string) {
	require.Equal(t, status, a.status, a.body)
	if status >= 400 {
		require.Equal(t, "application/problem+json", a.header.Get("Content-Type"))
		require.Equal(t, fmt.Sprint(status), a.field("status"))
		require.NotEmpty(t, a.field("detail"))
	}
	if members != "" {
		var want, got map[string]any
		require.NoError(t, json.Unmarshal([]byte(members), &want))
		require.NoError(t, json.Unmarshal([]byte(a.body), &got), a.body)
		for name, value := range want {
			require.Equal(t, value, got[name], "%s in %s", name, a.body)
		}
	}
}

func (a answer) field(name string) string {
	var members map[string]any
	if json.Unmarshal([]byte(a.body), &members) != nil || members[name] == nil {
		return ""
	}
	return fmt.Sprint(members[name])
}

// together makes the calls at once, spread over the replicas.
func (r *rig) together(n int, nth func(i int) call) []answer {
	answers := make([]answer, n)
	var wg sync.WaitGroup
	for i := range n {
		c := nth(i)
		c.replica = i
		wg.Go(func() {
			answers[i] = r.patiently(c)
			assert.NotZero(r.t, answers[i].status, answers[i].body)
		})
	}
	wg.Wait()
	return answers
}

// codes counts answers by their problem's code; "" counts the successes.
func codes(answers []answer) map[string]int {
	counts := map[string]int{}
	for _, a := range answers {
		counts[a.field("code")]++
	}
	return counts
}

func event(body string) call { return call{line: "POST /v1/events", body: body} }

func purchase(order, uid string, item, quantity int) string {
	return fmt.Sprintf(`{"type":"purchase","order_id":%q,"uid":%q,"item_id":%d,"quantity":%d}`, order, uid, item, quantity)
}

func refund(order string) string { return fmt.Sprintf(`{"type":"refund","order_id":%q}`, order) }

func use(uid string, item, quantity int, key string) call {
	return call{line: fmt.Sprintf("POST /v1/users/%s/items/%d/use", uid, item), body: fmt.Sprintf(`{"quantity":%d}`, quantity), key: key}
}

func rename(uid, name, key string) call {
	return call{line: "POST /v1/users/" + uid + "/name", body: fmt.Sprintf(`{"name":%q}`, name), key: key}
}

func wear(uid string, item int) call {
	return call{line: "PUT /v1/users/" + uid + "/badge", body: fmt.Sprintf(`{"item_id":%d}`, item)}
}

func backpack(uid string) call { return call{line: "GET /v1/users/" + uid + "/backpack"} }

func (r *rig) buy(order, uid string, item, quantity int) {
	r.t.Helper()
	r.want(event(purchase(order, uid, item, quantity)), http.StatusOK, `{"outcome":"granted"}`)
}

// settle settles events in one transaction, past the replicas and their cache.
func (r *rig) settle(lines ...string) {
	r.t.Helper()
	events := make([]grants.Event, len(lines))
	for i, line := range lines {
		events[i] = grants.Decode("", []byte(line))
	}
	_, err := r.Store.Settle(r.t.Context(), events)
	require.NoError(r.t, err)
}

// balances are a backpack's, as read from a replica, by item id.
func (r *rig) balances(uid string, replica int) map[int64]int64 {
	r.t.Helper()
	c := backpack(uid)
	c.replica = replica
	var b struct {
		Items []struct {
			ID        int64 `json:"item_id"`
			Remaining int64 `json:"remaining"`
		} `json:"items"`
	}
	require.NoError(r.t, json.Unmarshal([]byte(r.want(c, http.StatusOK, "").body), &b))
	balances := map[int64]int64{}
	for _, item := range b.Items {
		balances[item.ID] = item.Remaining
	}
	return balances
}

// spends has a row for each backpack row that a request drew on, with that row's key.
const spends = `(select *, item_id || '_' || drawn_source || '_' || drawn_id idempotent
	from grantworker.ledger where purpose in ('use', 'rename') and quantity > 0) spends`

// A refund that takes another row's units in place of spent ones moves that spending to the other row.
func (r *rig) requireBooksBalance() {
	r.t.Helper()
	require.Empty(r.t, r.Rows(`select idempotent from grantworker.user_backpack b
		where quantity <> remaining + revoked_quantity + (select coalesce(sum(quantity), 0) from `+spends+` where idempotent = b.idempotent)
			+ (select coalesce(sum(quantity * (((drawn_source, drawn_id) = (b.source, b.business_id))::integer - ((source, business_id) = (b.source, b.business_id))::integer)), 0)
				from grantworker.ledger where purpose = 'refund' and uid = b.uid and item_id = b.item_id)`))
}

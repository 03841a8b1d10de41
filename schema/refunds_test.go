package schema_test

import (
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
	"github.com/grantworker/grantworker/internal/wire"
)

// replayShuffled sends a copy of every message in the stream, as a replay would but in a random order.
func (s *site) replayShuffled() {
	stream, err := s.JS.Stream(s.t.Context(), s.Namespace.Stream())
	require.NoError(s.t, err)
	state, seed := stream.CachedInfo().State, rand.Uint64()
	s.t.Log("shuffled with the seed", seed)
	for _, i := range rand.New(rand.NewPCG(seed, 0)).Perm(int(state.LastSeq)) {
		msg, err := stream.GetMsg(s.t.Context(), uint64(i+1))
		if uint64(i+1) < state.FirstSeq {
			require.ErrorIs(s.t, err, jetstream.ErrMsgNotFound)
			continue
		}
		require.NoError(s.t, err)
		typ := s.Namespace.TypeOf(msg.Subject)
		var times []time.Time
		for _, e := range wire.AppendEvents(nil, typ, msg.Data, msg.Header, msg.Time) {
			times = append(times, e.ReceivedAt)
		}
		_, err = s.JS.PublishMsg(s.t.Context(), &nats.Msg{
			Subject: s.Namespace.Subject(client.Bulk, typ), Data: msg.Data, Header: nats.Header{wire.ReceivedHeader: {wire.FormatReceived(times)}},
		})
		require.NoError(s.t, err)
	}
}

// marksFindEverything waits until the workers have looked up all that the release had acked.
func (s *site) marksFindEverything() {
	s.AwaitRows(`select count(*) from grantworker.lane_marks where held_to >= doubted_to and doubted_to > 0 and behind_since is null`, "2")
}

func (s *site) oldRefundsAreReversedOnce() {
	const gems = `select string_agg(business_id || ' ' || remaining, ', ' order by business_id) from grantworker.user_backpack where uid = '70'`
	since := time.Now()
	reversals := []string{
		`{"type":"refund_reversal","order_id":"O-PLAIN","refund_id":"FIRST"}`, // It adopts this id,
		`{"type":"refund_reversal","order_id":"O-ID","refund_id":"R1"}`,       // and these have theirs from the replays.
		`{"type":"refund_reversal","order_id":"O-SKU","refund_id":"R1"}`,
		`{"type":"refund_reversal","order_id":"O-TWO"}`,
	}
	s.settle(reversals...)
	s.settle(reversals...)
	s.settle(`{"type":"refund_reversal","order_id":"O-PLAIN"}`, `{"type":"refund","order_id":"O-PLAIN","refund_id":"FIRST"}`)
	s.replayShuffled()
	s.awaitResults(since, "O-PLAIN reinstated", "O-ID reinstated", "O-SKU reinstated", "O-TWO reinstated")
	assert.Equal(s.t, []string{"O-ID 10, O-KEPT 0, O-PLAIN 10, O-REVOKED 0, O-SKU 10, O-SKUS 0, O-TWO 10"}, s.Rows(gems))
}

func (s *site) replaysUndoNoReinstatement() {
	since := time.Now()
	s.settle(`{"type":"purchase","order_id":"NEW","uid":72,"item_id":10}`, `{"type":"refund","order_id":"NEW"}`)
	for _, order := range []string{"NEW", "O-REVOKED", "O-SKUS"} {
		_, err := s.Store.SettleOne(s.t.Context(), grants.Event{Type: grants.TypeReversal, ID: order, ByOperator: true})
		require.NoError(s.t, err)
	}
	s.run("publisher replay --wait")
	s.awaitResults(since, "NEW granted", "NEW revoked", "NEW reinstated", "O-REVOKED reinstated", "O-SKUS reinstated")
}

// sqlUnder returns the first SQL that the page on upgrading gives under a heading.
func sqlUnder(t *testing.T, heading string) string {
	page, err := os.ReadFile("../docs/upgrading.md")
	require.NoError(t, err)
	found := regexp.MustCompile(`(?s)### ` + heading + "\n.*?```sql\n(.*?)```").FindSubmatch(page)
	require.NotNil(t, found, heading)
	return string(found[1])
}

func TestASourceWithABuiltInNameIsRenamedFirst(t *testing.T) {
	t.Parallel()
	s, _ := restore(t, servertest.Database(t))
	s.exec(`update grantworker.catalogs set document = replace(document::text, '"checkin"', '"exchange"')::jsonb;
		update grantworker.catalogs set document = jsonb_insert(document, '{sources, 1}', '{"name":"Adjustment","number":150,"retired":true}') where version = 3`)
	before := answers{Rows: s.keptRows()}
	assert.Regexp(t, `now built in \(exchange, Adjustment\).*"A source with a new built-in name" in docs/upgrading.md`, s.refusal("grantworker migrate"))
	s.requireUnchanged(before)

	rename := sqlUnder(t, "A source with a new built-in name")
	s.exec(rename)
	s.exec(strings.NewReplacer("'exchange'", "'Adjustment'", "'trade'", "'fix'").Replace(rename))
	s.run("grantworker migrate")
	assert.Contains(t, s.run("publisher send - --dry-run", `{"type":"trade","id":"1:2027-01-02","uid":1,"item_id":10,"quantity":5}`), "1 duplicate")
	s.run("grantworker catalog apply -", strings.Replace(lastCatalog, "checkin", "trade", 1))

	assert.Equal(t, []string{"`WX1"}, s.Rows(`select business_id from (`+strings.TrimRight(sqlUnder(t, "Your files and scripts"), ";\n")+`) marked`))
}

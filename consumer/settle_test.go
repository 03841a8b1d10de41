package consumer_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
)

func TestMain(m *testing.M) {
	logging.Disable()
	os.Exit(servertest.Main(m))
}

const backpackRows = `select concat_ws(' ', idempotent, uid, quantity, remaining) from grantworker.user_backpack order by idempotent`

// withAndWithoutRedis runs a test on a new fleet, once each way.
func withAndWithoutRedis(t *testing.T, catalog string, test func(*testing.T, *fleettest.Fleet)) {
	t.Parallel()
	for _, name := range []string{"Redis", "no Redis"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := fleettest.New(t, catalog)
			if name == "no Redis" {
				f.Settings["GRANT_REDIS_URL"] = ""
			}
			test(t, f)
		})
	}
}

// startThree uses small batches, so that many transactions overlap.
func startThree(f *fleettest.Fleet) {
	for _, r := range []*fleettest.Replica{f.Launch(smallBatches), f.Launch(smallBatches), f.Launch(smallBatches)} {
		r.AwaitReady()
	}
}

var smallBatches = fleettest.Settings{"GRANT_BATCH_SIZE": "40", "GRANT_LIVE_BATCHES": "2"}

type event struct{ typ, body string }

func purchase(order string, uid, item int) event {
	return event{"purchase", fmt.Sprintf(`{"order_id":%q,"uid":%d,"item_id":%d}`, order, uid, item)}
}

// publish keeps the events' order, and sends runs of one type together.
func publish(f *fleettest.Fleet, events []event) {
	for len(events) > 0 {
		var bodies []string
		typ := events[0].typ
		for ; len(events) > 0 && events[0].typ == typ; events = events[1:] {
			bodies = append(bodies, events[0].body)
		}
		f.Publish(client.Live, typ, bodies...)
	}
}

// thrice returns three copies of each event, shuffled among their neighbours, so
// that copies are often in flight together.
func thrice(events []event) []event {
	var copies []event
	for _, e := range events {
		copies = append(copies, e, e, e)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range copies {
		j := i + random.IntN(min(300, len(copies)-i))
		copies[i], copies[j] = copies[j], copies[i]
	}
	return copies
}

// backlog publishes while no replica runs, so that those started next all find work.
func backlog(f *fleettest.Fleet, events []event) {
	f.Start().Stop()
	publish(f, events)
}

func TestEverySourceBecomesRows(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	f.Start()
	f.Publish(client.Live, "purchase", `{"order_id":"A1","uid":7,"items":[{"item_id":1},{"item_id":100,"quantity":2}]}`)
	f.Publish(client.Live, "registration", `{"uid":7,"name":"ada"}`)
	f.Publish(client.Live, "like", `{"message_id":1,"author_uid":7,"like_count":11}`, `{"message_id":2,"author_uid":8,"like_count":10}`)
	f.Publish(client.Bulk, "campaign", `{"campaign":"new-year","uid":7,"item_id":1}`)
	f.Publish(client.Live, "checkin", `{"id":"7:monday","uid":7,"item_id":10,"quantity":5}`)
	var likes []string
	for liker := range 11 {
		likes = append(likes, fmt.Sprintf(`{"message_id":3,"author_uid":9,"liker_uid":%d}`, liker))
	}
	f.Publish(client.Bulk, "like", strings.Join(likes, "\n"))
	f.AwaitAcked()

	require.Equal(t, []string{
		"10_100_7:monday 7 5 5", "10_3_A1 7 1000 1000", "1_1_7 7 1 1", "1_3_A1 7 5 5", "1_4_new-year:7 7 1 1",
		"2_2_1 7 1 1", "2_2_3 9 1 1", "3_1_7 7 1 1", "4_1_7 7 1 1",
	}, f.Rows(backpackRows))
	require.Equal(t, []string{"ada"}, f.Rows(`select name from grantworker.users`))
}

func TestThreeReplicasFedEverythingThriceMatchOneCleanPass(t *testing.T) {
	const catalog = `
items:
  - {id: 1, name: Card, kind: consumable}
  - {id: 2, name: Liked, kind: badge}
  - {id: 10, name: Gem, kind: consumable}
  - {id: 100, name: Pack, kind: bundle, contains: [{item_id: 1, quantity: 2}, {item_id: 10, quantity: 5}]}
rewards:
  registration: {items: [{item_id: 1}]}
  like: {more_than: 10, items: [{item_id: 2}]}
`
	var events []event
	for i := range 400 {
		events = append(events, purchase(fmt.Sprint("o", i), i%50, []int{1, 10, 100}[i%3]))
		if i%4 == 0 {
			events = append(events, event{"registration", fmt.Sprintf(`{"uid":%d}`, i)})
		}
		// Messages get 11 likers or 10, in turn.
		if message, liker := i/11, i%11; liker < 10 || message%2 == 0 {
			events = append(events, event{"like", fmt.Sprintf(`{"message_id":%d,"author_uid":%[1]d,"liker_uid":%d}`, message, liker)})
		}
	}
	withAndWithoutRedis(t, catalog, func(t *testing.T, f *fleettest.Fleet) {
		clean := fleettest.New(t, catalog)
		backlog(clean, events)
		clean.Start(fleettest.Settings{"GRANT_LIVE_BATCHES": "1"})
		backlog(f, thrice(events))
		startThree(f)
		clean.AwaitAcked()
		f.AwaitAcked()

		want := clean.Rows(backpackRows)
		require.Len(t, want, 400+133+100+18)
		require.Equal(t, want, f.Rows(backpackRows))
		require.Empty(t, f.Rows(`select detail from grantworker.parked_events`))
	})
}

func TestExactlyTheRightNumberWinABadgeACapOrStock(t *testing.T) {
	var events []event
	for i := range 300 {
		events = append(events,
			event{"registration", fmt.Sprintf(`{"uid":%d}`, i)},
			purchase(fmt.Sprint("lantern", i), i/10, 11),
			event{"like", fmt.Sprintf(`{"message_id":%d,"author_uid":%d,"like_count":11}`, i, i/30)})
	}
	withAndWithoutRedis(t, "", func(t *testing.T, f *fleettest.Fleet) {
		backlog(f, thrice(events))
		startThree(f)
		f.AwaitAcked()

		require.Equal(t, []string{"1: 300 to 300", "2: 10 to 10", "3: 10 to 10", "4: 100 to 100", "11: 60 to 30"}, f.Rows(`
			select format('%s: %s to %s', item_id, sum(quantity), count(distinct uid))
			from grantworker.user_backpack group by item_id order by item_id`))
		require.Equal(t, []string{"10", "100", "60"}, f.Rows(`select granted from grantworker.item_config where stock is not null order by id`))
		require.Equal(t, []string{"limit_reached 530"}, f.Rows(`
			select reason || ' ' || count(*) from grantworker.receipts where outcome = 'refused' group by reason`))
	})
}

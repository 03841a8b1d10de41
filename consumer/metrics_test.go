package consumer_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
)

func TestMetricsTellOutcomesAndBacklog(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	r := f.Start(fleettest.Settings{"GRANT_BULK_RATE": "1", "GRANT_DATABASE_TIMEOUT": "1m", "GRANT_REDIS_TIMEOUT": "1m"})
	f.Publish(client.Bulk, "purchase", packed(purchases("bulk", 1000, 1), 1000)[0].body)
	publish(f, []event{purchase("A", 1, 11), purchase("A", 1, 11), {"purchase", "garbage"}, {"made-up", "{}"},
		{"refund_reversal", `{"order_id":"B"}`}})

	fleettest.Await(t, func(t *assert.CollectT) {
		_, metrics := r.Get("/metrics")
		for _, line := range []string{
			`events_total{outcome="granted",reason="",source="purchase"} 1`,
			`events_total{outcome="duplicate",reason="",source="purchase"} 1`,
			`events_total{outcome="parked",reason="malformed",source="purchase"} 1`,
			`events_total{outcome="parked",reason="unknown_type",source="unknown"} 1`,
			`publish_to_commit_seconds_count{lane="live"} 5`,
			`events_total{outcome="parked",reason="waiting",source="purchase"} 1`, `parked_events{reason="waiting"} 1`,
			`events_total{outcome="partly_revoked",reason="",source="purchase"} 0`, `parked_events{reason="blocked"} 0`,
			`lag_messages{lane="bulk"} 1`, `lag_messages{lane="live"} 0`, `oldest_event_age_seconds{lane="live"} 0`,
			`parked_events{reason="malformed"} 1`, `parked_events{reason="conflict"} 0`,
			`stock_left{item_id="11"} 9999`, `results_total 4`, `outbox_results 0`, `degraded 0`, `server_up{server="postgres"} 1`,
		} {
			require.Contains(t, metrics, "\ngrantworker_"+line+"\n")
		}
		require.NotContains(t, metrics, `oldest_event_age_seconds{lane="bulk"} 0`+"\n")
	})
}

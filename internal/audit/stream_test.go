package audit_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/audit"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store/action"
)

func TestMain(m *testing.M) { os.Exit(servertest.Main(m)) }

func found(r *audit.Report) map[string]string { return storetest.Findings(r.Audit) }

type fleet struct {
	*fleettest.Fleet
	t      *testing.T
	orders int
}

func newFleet(t *testing.T) *fleet {
	t.Parallel()
	return &fleet{Fleet: fleettest.New(t, ""), t: t}
}

// declare makes the stream, as an operator would.
func (f *fleet) declare(retention jetstream.RetentionPolicy) jetstream.Stream {
	stream, err := f.JS.CreateStream(f.t.Context(), jetstream.StreamConfig{
		Name: f.Namespace.Stream(), Retention: retention,
		Subjects: []string{f.Namespace.Subject(client.Live, "*"), f.Namespace.Subject(client.Bulk, "*")},
	})
	require.NoError(f.t, err)
	return stream
}

// buy publishes on the lanes in turn.
func (f *fleet) buy(orders int) {
	for range orders {
		f.orders++
		f.Publish(client.Lanes()[f.orders%2], "purchase", fmt.Sprintf(`{"order_id":%d,"uid":1,"item_id":10}`, f.orders))
	}
}

func (f *fleet) audit() *audit.Report {
	report, err := audit.Run(f.t.Context(), f.Store, f.JS, f.Namespace)
	require.NoError(f.t, err)
	return report
}

func (f *fleet) accept() {
	accepted, err := f.audit().AcceptGaps(f.t.Context(), f.Store, action.Operator{Name: "ada", Note: "sent again"})
	require.NoError(f.t, err)
	require.Len(f.t, accepted, 1)
	require.Empty(f.t, found(f.audit()))
}

func TestTrimsAreNoGapsButAPurgeIs(t *testing.T) {
	f := newFleet(t)
	replica := f.Start(fleettest.Settings{"GRANT_REPLAY_WINDOW": "1s"})
	stream, err := f.JS.Stream(t.Context(), f.Namespace.Stream())
	require.NoError(t, err)
	f.buy(6)
	fleettest.Await(t, func(c *assert.CollectT) {
		info, err := stream.Info(t.Context())
		require.NoError(c, err)
		require.Zero(c, info.State.Msgs)
	})
	replica.Stop()
	require.True(t, f.audit().StreamChecked)
	require.Empty(t, found(f.audit()))

	f.buy(3)
	require.NoError(t, stream.Purge(t.Context()))
	require.Equal(t, map[string]string{"stream_gap": "sequences 7 to 9"}, found(f.audit()))

	// As in a database restored from before the trim.
	f.accept()
	_, err = f.DB.Exec(t.Context(), `delete from grantworker.stream_trims`)
	require.NoError(t, err)
	require.Equal(t, map[string]string{"stream_gap": "sequences 1 to 6"}, found(f.audit()))
}

func TestAcceptingAGapHidesNoOther(t *testing.T) {
	f := newFleet(t)
	stream := f.declare(jetstream.LimitsPolicy)
	f.buy(8)
	for _, sequence := range []uint64{4, 8} {
		require.NoError(t, stream.DeleteMsg(t.Context(), sequence))
	}
	require.Equal(t, map[string]string{"stream_gap": "sequence 4; sequence 8"}, found(f.audit()))
	f.accept()
	require.Equal(t, []string{"ada: sent again"}, f.Rows(`select acted_by || ': ' || note from grantworker.actions where action = 'accept'`))

	require.NoError(t, stream.Purge(t.Context(), jetstream.WithPurgeSequence(7)))
	require.Equal(t, map[string]string{"stream_gap": "sequences 1 to 3; sequences 5 to 6"}, found(f.audit()))
}

func TestWorkQueueIsSaidToBeUnchecked(t *testing.T) {
	f := newFleet(t)
	f.declare(jetstream.WorkQueuePolicy)
	f.Start()
	f.buy(4)
	f.AwaitAcked()
	report := f.audit()
	require.Empty(t, found(report))
	require.False(t, report.StreamChecked)
	require.Contains(t, report.StreamNote, "once it is acked")
}

func TestDeletedStream(t *testing.T) {
	f := newFleet(t)
	require.Empty(t, found(f.audit()), "before there was any")
	events := storetest.Events(`{"type":"registration","uid":1}`)
	events[0].ReceivedAt = time.Now().Add(-time.Hour)
	_, err := f.Store.Settle(t.Context(), events)
	require.NoError(t, err)
	require.Contains(t, found(f.audit()), "stream_missing")

	f.declare(jetstream.LimitsPolicy)
	require.Contains(t, found(f.audit()), "stream_replaced")
	f.accept()
}

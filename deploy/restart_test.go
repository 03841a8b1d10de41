package deploy_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
)

// The test has the machine to itself as far as it can, since it reports a time.
func TestRollingRestartLosesNothing(t *testing.T) {
	f := fleettest.New(t, "")
	// A message or a lock that a replica left behind would outlast the test.
	env := with(f.Settings, settings{"GRANT_ACK_WAIT": "1h", "GRANT_LOCK_LEASE": "1h", "GRANT_REDIS_TIMEOUT": "10s"})
	replicas := []*process{startWorker(t, env), startWorker(t, env), startWorker(t, env)}

	restarted := make(chan struct{})
	sent := 0
	load := make(chan struct{})
	go func() {
		defer close(load)
		for {
			select {
			case <-restarted:
				return
			case <-t.Context().Done():
				return
			case <-time.After(10 * time.Millisecond):
				f.Publish(client.Live, "purchase", purchases(max(sent-2, 0), sent+20)...) // two are repeats
				f.Publish(client.Bulk, "purchase", purchases(sent+20, sent+25)...)
				sent += 25
			}
		}
	}()
	t.Cleanup(func() { <-load })
	for i, old := range replicas {
		f.AwaitRows(fmt.Sprintf("select count(*) > %s + 500 from grantworker.receipts", f.Rows("select count(*) from grantworker.receipts")[0]), "true")
		require.NoError(t, old.stop())
		replicas[i] = startWorker(t, env)
	}
	close(restarted)
	<-load

	f.AwaitAcked()
	f.AwaitRows("select count(*) from grantworker.outbox", "0")
	require.Equal(t, []string{strconv.Itoa(sent)}, f.Rows("select count(*) from grantworker.receipts where outcome = 'granted'"))
	require.Equal(t, []string{strconv.Itoa(sent)}, f.Rows("select sum(quantity) from grantworker.user_backpack"))
	t.Logf("%d orders; the longest wait of any, from the stream to its transaction, was %s ms", sent,
		f.Rows("select round(1000 * extract(epoch from max(settled_at - received_at))) from grantworker.receipts")[0])
}

package consumer

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
)

func TestBulkWorkHoldsBackOnlyWhileTheLiveLaneHasWork(t *testing.T) {
	t.Parallel()
	c := &Consumer{opts: Options{BatchSize: 4000, Batches: map[client.Lane]int{client.Live: 3, client.Bulk: 4}}}
	limits := func(name client.Lane) [2]int {
		batches, size := (&session{lane: &lane{Consumer: c, name: name}}).limits()
		return [2]int{batches, size}
	}
	synctest.Test(t, func(t *testing.T) {
		require.Equal(t, [2]int{4, 4000}, limits(client.Bulk))

		c.liveAt.Store(new(time.Now()))
		require.Equal(t, [2]int{2, 1000}, limits(client.Bulk))
		require.Equal(t, [2]int{3, 4000}, limits(client.Live))

		<-time.After(time.Second) // on the test's own clock
		require.Equal(t, [2]int{4, 4000}, limits(client.Bulk))

		c.liveAt.Store(new(time.Now()))
		c.opts.BatchSize, c.opts.Batches[client.Bulk] = 40, 1
		require.Equal(t, [2]int{1, 40}, limits(client.Bulk))
	})
}

package consumer

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
)

func TestBulkBatchesAreSmallOnlyWhileTheLiveLaneHasWork(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c := &Consumer{opts: Options{BatchSize: 4000}}
		live, bulk := session{lane: &lane{Consumer: c, name: client.Live}}, session{lane: &lane{Consumer: c, name: client.Bulk}}
		require.Equal(t, 4000, bulk.nextBatchSize())

		require.Equal(t, 4000, live.nextBatchSize())
		require.Equal(t, 300, bulk.nextBatchSize())

		<-time.After(time.Second) // on the test's own clock
		require.Equal(t, 4000, bulk.nextBatchSize())

		c.opts.BatchSize = 40
		require.Equal(t, 40, live.nextBatchSize())
		require.Equal(t, 40, bulk.nextBatchSize())
	})
}

package ratelimit

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestLocalKeysExpireOnceFullAndNoSooner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, policy := NewLocal(), Policy{Permits: 60, Interval: time.Hour}
		keptAfter := func(d time.Duration) (n int) {
			<-time.After(d)
			synctest.Wait()
			for range l.local.buckets.Range {
				n++
			}
			return n
		}
		for i := range 2000 {
			require.NoError(t, l.Wait(t.Context(), fmt.Sprint(i), policy, 1))
		}
		require.NoError(t, l.Wait(t.Context(), "drained", policy, 60))

		require.Equal(t, 2001, keptAfter(59*time.Second))
		require.Equal(t, 1, keptAfter(3*time.Second))
		require.Equal(t, 1, keptAfter(58*time.Minute))
		require.Zero(t, keptAfter(time.Minute))
	})
}

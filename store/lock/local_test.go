package lock_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/store/lock"
)

func TestKeysShareOneBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := lock.NewLocal(lock.LocalOptions{})
		time.AfterFunc(40*time.Second, occupy(t, l, "a"))
		time.AfterFunc(80*time.Second, occupy(t, l, "b"))
		start := time.Now()
		_, err := lock.Do(t.Context(), l, keys("a", "b"), lock.Within(time.Minute), mustNotRun)
		require.ErrorIs(t, err, lock.ErrNotObtained)
		require.Equal(t, time.Minute, time.Since(start))
		requireFree(t, l, "a")
	})
}

func TestWaitersAreServedInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := lock.NewLocal(lock.LocalOptions{})
		release := occupy(t, l, "a")
		var order []int
		for i, wait := range []lock.Wait{lock.Forever, lock.Within(time.Second), lock.Forever, lock.Forever} {
			go func() {
				_, _ = lock.Do(t.Context(), l, keys("a"), wait, func(context.Context) (int, error) {
					order = append(order, i)
					return 0, nil
				})
			}()
			synctest.Wait()
		}
		<-time.After(time.Minute)
		release()
		synctest.Wait()
		require.Equal(t, []int{0, 2, 3}, order)
	})
}

func TestAnotherLockerIsNotReentered(t *testing.T) {
	first, second := lock.NewLocal(lock.LocalOptions{}), lock.NewLocal(lock.LocalOptions{})
	occupy(t, second, "a")
	under(t, t.Context(), first, keys("a"), func(ctx context.Context) {
		_, err := lock.Do(ctx, second, keys("a"), lock.NoWait, mustNotRun)
		require.ErrorIs(t, err, lock.ErrNotObtained)
	})
}

package report_test

import (
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/cache"
	"github.com/grantworker/grantworker/store/report"
)

// The database's clock is years from this process's, and no worker runs.
func TestNoCachedBackpackOutlivesItsUnits(t *testing.T) {
	t.Parallel()
	const tokens = `items: [{id: 1, name: Token, kind: consumable, valid_until: "%d-01-01T00:00:00Z"}]`
	r := storetest.New(t, fmt.Sprintf(tokens, 2300))
	s := storetest.Connect(t, r.URL, store.Options{
		Cache: cache.New(storetest.Redis(t), cache.Options{Namespace: rand.Text(), TTL: time.Hour, Timeout: storetest.Patience}),
	})
	loads := 0
	items := func(uid string) string {
		page, err := report.CachedBackpack(t.Context(), s, uid, func(b report.Backpack, _ *catalog.Rules) ([]byte, error) {
			loads++
			return fmt.Append(nil, len(b.Items)), nil
		})
		require.NoError(t, err)
		return string(page)
	}
	year := func(n int) time.Time { return time.Date(n, 1, 1, 0, 0, 0, 0, time.UTC) }
	storetest.Settle(t, s, `{"type":"purchase","order_id":"A","uid":"ada","item_id":1}`,
		`{"type":"purchase","order_id":"B","uid":"bob","item_id":1,"valid_until":"2100-01-01T00:00:00Z"}`)

	r.SetTime(year(2100).Add(-30 * time.Minute))
	require.Equal(t, []string{"1", "1", "1", "1"}, []string{items("ada"), items("ada"), items("bob"), items("bob")})
	require.Equal(t, 3, loads, "only the backpack that ends within the TTL is read each time")
	r.SetTime(year(2100))
	require.Equal(t, "0", items("bob"))

	storetest.Apply(t, s, fmt.Sprintf(tokens, 2200))
	require.Equal(t, "1", items("ada"))
	// A jump of the clock shows once any transaction has seen it.
	r.SetTime(year(2200))
	require.Equal(t, []string{"0", "0"}, []string{items("eve"), items("ada")})
}

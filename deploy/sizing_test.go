package deploy_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
)

// BenchmarkSize gives the bytes in docs/deployment.md. Run it with -benchtime 100000x.
func BenchmarkSize(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, orderID := range map[string]func(int) string{
		"short ids": func(n int) string { return fmt.Sprint("A", 1_000_000+n) },
		"UUIDs":     func(int) string { return fmt.Sprintf("%018x%018x", random.Uint64(), random.Uint64()) },
	} {
		b.Run(name, func(b *testing.B) {
			f := fleettest.New(b, "")
			f.Start(settings{"GRANT_DATABASE_TIMEOUT": "1m"})
			shop, err := client.New(f.Conn, client.Options{Namespace: f.Namespace})
			require.NoError(b, err)
			// One event to a message, with the client's headers, is the largest case.
			sender := shop.NewSender(client.Live, client.SenderOptions{})
			for n := 0; b.Loop(); n++ {
				event := fmt.Appendf(nil, `{"type":"purchase","order_id":%q,"uid":%d,"item_id":1,"quantity":2}`, orderID(n), 1_000_000+random.IntN(100_000))
				require.NoError(b, sender.SendMessage(b.Context(), "purchase", event, 1))
			}
			require.NoError(b, sender.Flush(b.Context()))
			f.AwaitAcked()
			f.AwaitRows("select count(*) from grantworker.outbox", "0")

			tables, err := strconv.ParseFloat(f.Rows(
				"select pg_total_relation_size('grantworker.receipts') + pg_total_relation_size('grantworker.user_backpack')")[0], 64)
			require.NoError(b, err)
			b.ReportMetric(tables/float64(b.N), "postgres-B/op")
			for unit, name := range map[string]string{"events-B/op": f.Namespace.Stream(), "results-B/op": f.Namespace.ResultStream()} {
				stream, err := f.JS.Stream(b.Context(), name)
				require.NoError(b, err)
				b.ReportMetric(float64(stream.CachedInfo().State.Bytes)/float64(b.N), unit)
			}
		})
	}
}

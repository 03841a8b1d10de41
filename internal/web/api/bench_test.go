package api_test

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/fleettest"
)

func processCPU(b *testing.B) int64 {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}

// The CPU time is that of the replica and a minimal client, without Redis's own.
func BenchmarkCachedRead(b *testing.B) {
	r := newRig(b, 1, fleettest.Settings{"GRANT_API_RATE": "1000000"})
	r.buy("A", "ada", 100, 1)
	for name, path := range map[string]string{"healthz": "/healthz", "backpack": "/v1/users/ada/backpack"} {
		request := []byte("GET " + path + " HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer shop-secret\r\n\r\n")
		b.Run(name, func(b *testing.B) {
			b.SetParallelism(16)
			before := processCPU(b)
			b.RunParallel(func(pb *testing.PB) {
				conn, err := net.Dial("tcp", strings.TrimPrefix(r.replicas[0].URL, "http://"))
				if !assert.NoError(b, err) {
					return
				}
				defer conn.Close()
				for answers := bufio.NewReader(conn); pb.Next(); {
					_, _ = conn.Write(request) // the read fails too
					response, err := http.ReadResponse(answers, nil)
					if err != nil || response.StatusCode != http.StatusOK {
						b.Error(response, err)
						return
					}
					_, _ = io.Copy(io.Discard, response.Body)
					_ = response.Body.Close()
				}
			})
			b.ReportMetric(float64(processCPU(b)-before)/float64(b.N), "cpu-ns/op")
		})
	}
}

func BenchmarkUserWith100000Rows(b *testing.B) {
	r := newRig(b, 1, fleettest.Settings{"GRANT_REDIS_URL": ""})
	_, err := r.DB.Exec(b.Context(), `
		insert into grantworker.ledger (source, business_id, line, uid, item_id, quantity, remaining, settled_at)
		select 3, n, 0, 'ada', 10, 100, 100, now() - n / 1000 * interval '1 hour' from generate_series(1, 100000) n;
		analyze grantworker.ledger`)
	require.NoError(b, err)
	keys := 0
	for name, c := range map[string]call{"backpack": backpack("ada"), "history": {line: "GET /v1/users/ada/history"}, "spend": use("ada", 10, 1, "")} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				keys++
				c.key = numbered("k", keys)
				r.try(c).require(b, 200, "")
			}
		})
	}
}

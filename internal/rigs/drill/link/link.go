// Package link puts a fault proxy between a server and its clients.
package link

import (
	"strings"
	"sync/atomic"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/Shopify/toxiproxy/v2/toxics"
	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/grantworker/grantworker/internal/rigs/servers"
)

// Fault is what a link does to its traffic.
type Fault int32

const (
	// None passes everything.
	None Fault = iota
	// BlackHole swallows everything. A connection that lost bytes to it stays
	// open and silent for good; new ones work once the fault is over.
	BlackHole
	// DropCommitReplies closes a Postgres connection in place of passing on the
	// news that a transaction with inserts has committed.
	DropCommitReplies
	// DropAcks keeps what a client says about its deliveries from JetStream.
	DropAcks
	// Slow delays everything by 20 ms, and has the connections share 20 Mbit/s each way.
	Slow
)

// Link is a proxy on loopback.
type Link struct {
	proxy *toxiproxy.Proxy
	addr  string
	fault atomic.Int32
	hits  atomic.Int64
}

func init() { toxics.Register("valve", new(valve)) }

// Open starts a link to the server at upstream.
func Open(upstream string) (*Link, error) {
	addr, err := servers.FreeAddr()
	if err != nil {
		return nil, err
	}
	l := &Link{addr: addr}
	l.proxy = toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), upstream, l.addr, upstream)
	// The valves stay in place, since adding or removing a toxic waits on every
	// connection, and that of a frozen client may never answer.
	for _, direction := range []string{"upstream", "downstream"} {
		added, err := l.proxy.Toxics.AddToxicJson(strings.NewReader(`{"type":"valve","stream":"` + direction + `"}`))
		if err != nil {
			return nil, err
		}
		*added.Toxic.(*valve) = valve{l, rate.NewLimiter(slowBytesPerSecond, largestChunk)}
	}
	return l, l.Restore()
}

// Addr is where clients connect.
func (l *Link) Addr() string { return l.addr }

// Set begins a fault, or with None ends it.
func (l *Link) Set(f Fault) { l.fault.Store(int32(f)) }

// Hits counts the times that a fault has met traffic.
func (l *Link) Hits() int64 { return l.hits.Load() }

// Cut closes every connection, and refuses new ones.
func (l *Link) Cut() { l.proxy.Stop() }

// Restore takes connections again.
func (l *Link) Restore() error { return l.proxy.Start() }

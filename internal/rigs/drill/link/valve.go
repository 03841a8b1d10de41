package link

import (
	"bytes"
	"time"

	"github.com/Shopify/toxiproxy/v2/toxics"
	"golang.org/x/time/rate"
)

const (
	slowLatency        = 20 * time.Millisecond
	slowBytesPerSecond = 20e6 / 8
	// largestChunk is what the proxy reads at a time.
	largestChunk = 32 << 10
)

// What the faults look for on the wire. One that is split between two reads
// slips through, which only makes the fault a little rarer.
var (
	insertReply = []byte("INSERT 0 ")
	commitReply = []byte("C\x00\x00\x00\x0bCOMMIT\x00")
	ack         = []byte("PUB $JS.ACK.")
	ackToNobody = []byte("PUB $XX.ACK.")
)

// valve is the toxic that applies a link's fault to one direction of its connections.
type valve struct {
	link      *Link
	bandwidth *rate.Limiter
}

// GetBufferSize lets chunks wait out their latency side by side.
func (*valve) GetBufferSize() int { return 64 }

func (v *valve) fault() Fault { return Fault(v.link.fault.Load()) }

// Pipe runs for the life of a connection.
func (v *valve) Pipe(stub *toxics.ToxicStub) {
	defer func() {
		stub.Close()
		for range stub.Input { // drained, so that the proxy's reader can end
		}
	}()
	var silent, inserted bool
	for chunk := range stub.Input {
		switch v.fault() {
		case BlackHole:
			silent = true
			v.link.hits.Add(1)
		case DropCommitReplies:
			inserted = inserted || bytes.Contains(chunk.Data, insertReply)
			if inserted && bytes.Contains(chunk.Data, commitReply) {
				v.link.hits.Add(1)
				return
			}
		case DropAcks:
			v.link.hits.Add(int64(bytes.Count(chunk.Data, ack)))
			chunk.Data = bytes.ReplaceAll(chunk.Data, ack, ackToNobody)
		case Slow:
			time.Sleep(time.Until(chunk.Timestamp.Add(slowLatency)))
			time.Sleep(v.bandwidth.ReserveN(time.Now(), len(chunk.Data)).Delay())
		case None:
		}
		if !silent {
			stub.Output <- chunk
		}
	}
	// Not even the news that one end has hung up gets through a black hole.
	for v.fault() == BlackHole {
		time.Sleep(10 * time.Millisecond)
	}
}

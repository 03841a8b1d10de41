package consumer

import (
	"bytes"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/wire"
)

// What a consumer can be told about a message. An empty reply is an ack.
var (
	replyHandBack   = []byte("-NAK")
	replyInProgress = []byte("+WPI")
)

// message is a delivery that this replica has to ack or hand back.
type message struct {
	*nats.Msg
	sequence uint64
	storedAt time.Time
	// lines is at least its number of events, and known before decoding.
	lines int
	// unsettled counts its events that have no outcome yet, and is 1 until they
	// are decoded. They can be in different batches.
	unsettled atomic.Int32
}

func (m *message) acked() bool { return m.unsettled.Load() == 0 }

// newMessage also reports whether the stream has more waiting behind it.
func newMessage(msg *nats.Msg) (m *message, more bool) {
	m = &message{Msg: msg, lines: min(1+bytes.Count(bytes.TrimSpace(msg.Data), []byte{'\n'}), grants.MaxMessageEvents)}
	m.unsettled.Store(1)
	m.sequence, m.storedAt, more = readAckSubject(msg.Reply)
	return m, more
}

// readAckSubject reads three of the things that [nats.Msg.Metadata] does, without
// allocating. The subject ends in <sequence>.<delivery>.<stored at>.<pending>, as tokens
// 6 to 9 in the first format and 8 to 11 in the second, where more may follow.
func readAckSubject(subject string) (sequence uint64, storedAt time.Time, more bool) {
	cutLast := func() (token string) {
		subject, token, _ = strings.CutLast(subject, ".")
		return token
	}
	for tokens := strings.Count(subject, ".") + 1; tokens > 11; tokens-- {
		cutLast()
	}
	pending := cutLast()
	nanoseconds, err := strconv.ParseInt(cutLast(), 10, 64)
	if err != nil {
		return 0, time.Now(), false
	}
	cutLast()
	sequence, _ = strconv.ParseUint(cutLast(), 10, 64)
	return sequence, time.Unix(0, nanoseconds), pending != "0"
}

// appendEvents decodes the message.
func (m *message) appendEvents(events []grants.Event, ns client.Namespace) []grants.Event {
	start := len(events)
	events = wire.AppendEvents(events, ns.TypeOf(m.Subject), m.Data, m.Header, m.storedAt)
	run := m.Header.Get(client.RunHeader)
	if run != "" && grants.CheckName("", run) != nil {
		run = ""
	}
	for i := start; i < len(events); i++ {
		events[i].Run = run
	}
	m.unsettled.Store(int32(len(events) - start)) //nolint:gosec // At most 1,000.
	return events
}

package consumer

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/client"
)

const (
	// pullExpiry is short so that an idle pull's expiry serves as a heartbeat,
	// and so that draining can let the last pull run out. Cancelling one would
	// strand the messages already on their way until AckWait.
	pullExpiry = 500 * time.Millisecond
	pullBytes  = 1 << 20
)

var errPullSilent = errors.New("a pull got no answer")

// puller asks a consumer for messages, one request at a time. It speaks the pull
// protocol itself because the library's iterators cannot stop fetching without
// stranding messages, nor tell a stalled pull from an idle one.
type puller struct {
	conn     *nats.Conn
	sub      *nats.Subscription
	arrivals chan *nats.Msg
	subject  string
	inbox    string
	limits   jetstream.ConsumerConfig
	patience time.Duration
	budget   int // bytes to ask for

	// Of the open request, if messages is above 0.
	messages, bytes int
	serial          int
	reply           string
	// silence fires if the open request outlives its expiry by too much.
	silence *time.Timer
}

func newPuller(conn *nats.Conn, opts Options, lane client.Lane) (*puller, error) {
	p := &puller{
		conn:     conn,
		arrivals: make(chan *nats.Msg, 4*opts.BatchSize+16),
		subject:  opts.Domain.APIPrefix() + "CONSUMER.MSG.NEXT." + opts.Namespace.Stream() + "." + lane.Consumer(),
		inbox:    conn.NewInbox() + ".",
		patience: pullExpiry + opts.Timeout/2,
		budget:   pullBudget(conn),
		silence:  time.NewTimer(0),
	}
	p.silence.Stop()
	var err error
	if p.sub, err = conn.ChanSubscribe(p.inbox+"*", p.arrivals); err != nil {
		return nil, natsError{err}
	}
	return p, nil
}

// pullBudget has room for the largest message, which would otherwise block the lane.
func pullBudget(conn *nats.Conn) int { return max(pullBytes, int(conn.MaxPayload())) + 64<<10 }

func (p *puller) open() bool { return p.messages > 0 }

// request asks for up to that many messages.
func (p *puller) request(messages int) error {
	bytes := within(p.budget, p.limits.MaxRequestMaxBytes)
	messages = within(messages, p.limits.MaxRequestBatch)
	p.serial++
	p.reply = p.inbox + strconv.Itoa(p.serial)
	body := fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"expires":%d}`, messages, bytes, within(pullExpiry, p.limits.MaxRequestExpires))
	if err := p.conn.PublishRequest(p.subject, p.reply, body); err != nil {
		return natsError{err}
	}
	p.messages, p.bytes = messages, bytes
	p.silence.Reset(p.patience)
	return nil
}

// within applies an operator's limit, where 0 means none.
func within[T ~int | ~int64](want, limit T) T {
	if limit > 0 {
		return min(want, limit)
	}
	return want
}

func (p *puller) end() {
	p.messages = 0
	p.silence.Stop()
}

// account books an arrival against the open request, and reports whether it is
// a message rather than the server's word on a request.
func (p *puller) account(msg *nats.Msg) (isMessage bool, err error) {
	if msg.Reply != "" {
		if p.messages, p.bytes = p.messages-1, p.bytes-msg.Size(); p.messages <= 0 || p.bytes <= 0 {
			p.end()
		}
		return true, nil
	}
	if msg.Subject != p.reply {
		return false, nil // about an earlier request
	}
	p.end()
	status, description := msg.Header.Get("Status"), msg.Header.Get("Description")
	full := strings.Contains(description, "Exceeds MaxBytes")
	switch {
	case full && p.bytes == p.budget:
		p.budget *= 2 // the message is from before max_payload was lowered
		return false, nil
	case full && p.bytes == p.limits.MaxRequestMaxBytes:
		description = "the next message is larger than the consumer's max_bytes"
	case full, status == "408", status == "404", description == "Batch Completed", description == "Leadership Change":
		return false, nil
	case status == "503":
		description = "the consumer is missing or has no leader"
	}
	return false, natsError{fmt.Errorf("pull from %s: %s", p.limits.Durable, description)}
}

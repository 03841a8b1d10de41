package publisher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/internal/wire"
)

const (
	// answerPatience is how long a worker may take before another is asked.
	answerPatience = 15 * time.Second
	// workerPatience is how long a replay goes on asking, unless --timeout is set.
	workerPatience = 5 * time.Minute
)

// courier takes a replay's messages to the workers: through the stream while that has
// room, and then directly. So a replay needs no room, and waits for no trimming.
type courier struct {
	job    *job
	sender *client.Sender
	direct bool
}

// send takes one message, whose data holds the events.
func (c *courier) send(ctx context.Context, raws []rawEvent, data []byte) error {
	typ, events, times := raws[0].typ, len(raws), make([]time.Time, len(raws))
	for i := range raws {
		times[i] = raws[i].received
	}
	received := wire.FormatReceived(times)
	if !c.direct {
		c.sender.SetHeader(originHeader, formatOrigins(raws))
		c.sender.SetHeader(wire.ReceivedHeader, received)
		// A sender stops for want of room only after all that it sent before is confirmed.
		if err := c.sender.SendMessage(ctx, typ, data, events); !errors.Is(err, client.ErrBulkLimit) {
			return err
		}
		c.goDirect()
	}
	msg := &nats.Msg{Subject: c.job.config.Namespace.ReplaySubject(typ), Data: data, Header: nats.Header{wire.ReceivedHeader: {received}}}
	if run := c.job.report.Run; run != "" {
		msg.Header.Set(client.RunHeader, run)
	}
	start, noted := time.Now(), time.Time{}
	for delays := backoff.New(50*time.Millisecond, time.Second); ; {
		err := c.ask(ctx, msg)
		switch {
		case err == nil:
			c.job.settledDirectly.Add(int64(events))
			return nil
		case !delays.Wait(ctx) || time.Since(start) > cmp.Or(c.job.Timeout, workerPatience):
			return err
		case time.Since(start) > firstNotice && time.Since(noted) > nextNotice:
			noted = time.Now()
			c.job.env.Notef("Still trying: %v.", err)
		}
	}
}

func (c *courier) goDirect() {
	c.direct = true
	c.job.env.Notef("The stream has too little room for copies, so the events go straight to the workers.")
}

func (c *courier) ask(ctx context.Context, msg *nats.Msg) error {
	ctx, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	answer, err := c.job.conn.RequestMsgWithContext(ctx, msg)
	if err != nil {
		return fmt.Errorf("no worker answers on %s (%w); check that `grantworker run` is running, and that both NATS users may use that subject", msg.Subject, err)
	}
	if string(answer.Data) != wire.Settled {
		return fmt.Errorf("a worker could not settle the events: %q", answer.Data)
	}
	return nil
}

func (c *courier) flush(ctx context.Context) error {
	if c.direct {
		return nil
	}
	return c.sender.Flush(ctx)
}

package publisher

import (
	"context"
	"time"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/wire"
	"github.com/grantworker/grantworker/store/ratelimit"
)

// packer puts events into messages. It keeps the order of each type, and never lets
// an event overtake one of a lower [wire.Rank].
type packer interface {
	add(context.Context, rawEvent) error
	// flush returns once the stream has confirmed everything.
	flush(context.Context) error
}

type plainPacker struct{ *client.Sender }

func (p plainPacker) add(ctx context.Context, raw rawEvent) error {
	return p.Send(ctx, raw.typ, raw.json)
}
func (p plainPacker) flush(ctx context.Context) error { return p.Flush(ctx) }

// outlet paces a packer, and keeps each order's events in their order.
type outlet struct {
	packer
	// amended has, for each order, the [wire.Rank] of a refund or reversal that may still be waiting for its
	// message to fill. That has to leave before a later event of a lower rank, which would overtake it.
	amended map[boundary]int

	limiter *ratelimit.Limiter
	// step is what may leave at once: a twentieth of a second's events.
	step    ratelimit.Policy
	permits int
}

// boundary is a [grants.Boundary] for those who have no catalog to number its source.
type boundary struct{ source, id string }

func boundaryOf(e *grants.Event) boundary { return boundary{e.SourceName(), e.BusinessID()} }

func (j *job) send(ctx context.Context, pack func(*client.Sender) packer, events feed) error {
	c, err := client.New(j.conn, client.Options{Namespace: j.config.Namespace, Domain: j.config.NATSDomain})
	if err != nil {
		return err
	}
	sender := c.NewSender(j.lane, client.SenderOptions{Run: j.report.Run})
	o := outlet{packer: plainPacker{sender}, amended: map[boundary]int{}}
	if pack != nil {
		o.packer = pack(sender)
	}
	if j.Rate > 0 {
		permits := max(j.Rate/20, 1)
		o.limiter = ratelimit.NewLocal()
		o.step = ratelimit.Policy{Permits: permits, Interval: time.Duration(float64(time.Second) * float64(permits) / float64(j.Rate))}
	}
	sent := func() int64 { return sender.Confirmed() + j.settledDirectly.Load() }
	defer showProgress(j.env, "Sent", j.total, sent)()
	if err = events(func(raw rawEvent) error { return o.add(ctx, raw) }); err == nil {
		err = o.flush(ctx)
	}
	j.report.Sent = sent()
	return err
}

func (o *outlet) add(ctx context.Context, raw rawEvent) error {
	if o.limiter != nil && o.permits == 0 {
		if err := o.flush(ctx); err != nil {
			return err
		}
		if err := o.limiter.Wait(ctx, "send", o.step, o.step.Permits); err != nil {
			return err
		}
		o.permits = o.step.Permits
	}
	o.permits--
	if rank := wire.Rank(raw.typ); rank > 0 || len(o.amended) > 0 {
		const remembered = 20_000
		e := grants.Decode(raw.typ, raw.json)
		if rank < o.amended[boundaryOf(&e)] || len(o.amended) == remembered {
			if err := o.flush(ctx); err != nil {
				return err
			}
		}
		if rank > 0 {
			o.amended[boundaryOf(&e)] = rank
		}
	}
	return o.packer.add(ctx, raw)
}

func (o *outlet) flush(ctx context.Context) error {
	clear(o.amended)
	return o.packer.flush(ctx)
}

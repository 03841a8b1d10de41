package publisher

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/files/eventfile"
	"github.com/grantworker/grantworker/internal/files/table"
	"github.com/grantworker/grantworker/internal/wire"
)

type replayCommand struct {
	Since    string   `placeholder:"TIME" help:"From this time on: 2027-02-06T10:00:00Z, or an age such as 90m."`
	Until    string   `placeholder:"TIME" help:"Up to, and not including, this time."`
	Timezone string   `placeholder:"ZONE" help:"The zone of times that name none, such as UTC or Asia/Shanghai."`
	FromSeq  uint64   `placeholder:"N" help:"From this stream sequence on."`
	ToSeq    uint64   `placeholder:"N" help:"Up to and including this stream sequence."`
	Type     []string `placeholder:"TYPE" help:"Only events of these types."`
	UID      []string `placeholder:"ID" sep:"none" aliases:"user" help:"Only events for this user. May be repeated."`
	Order    []string `placeholder:"ID" sep:"none" help:"Only this order with its refunds and reversals, or a declared source's event with this id. May be repeated."`
	delivery
}

type replayReport struct {
	Messages int `json:"messages_read"`
	Events   int `json:"events"`
	// Copies are earlier replays' copies, which were passed over.
	Copies int `json:"copies_passed_over"`
	// Unsendable events cannot be published again as they are.
	Unsendable int `json:"unsendable"`
}

func (r *replayReport) print(line printer) {
	line("Chose %s from %s.", count(r.Events, "event"), count(r.Messages, "message"))
	if r.Copies > 0 {
		line("Passed over %s that earlier replays had copied.", count(r.Copies, "event"))
	}
	if r.Unsendable > 0 {
		line("Passed over %s whose subject or size does not allow a copy.", count(r.Unsendable, "event"))
	}
}

func (c *replayCommand) Run(ctx context.Context, env *cli.Env) error {
	part, err := c.span()
	if err != nil {
		return err
	}
	j, err := c.newJob(ctx, env, client.Bulk, true)
	if err != nil {
		return err
	}
	if err := j.connect(ctx); err != nil {
		return err
	}
	stream, err := j.stream(ctx)
	if err != nil {
		return err
	}
	info := stream.CachedInfo()
	part.last = min(part.last, info.State.LastSeq)
	part.subject = j.config.Namespace.Subject("*", "*")
	if len(c.Type) == 1 {
		part.subject = j.config.Namespace.Subject("*", c.Type[0])
	}
	unread := hold{stream: stream}
	unread.from.Store(part.first)
	release, err := unread.begin(ctx)
	if err != nil {
		return err
	}
	defer release()
	noteReach(ctx, j, stream)

	j.report.Replay = new(replayReport)
	pack := func(s *client.Sender) packer {
		courier := &courier{job: j, sender: s}
		if c.everything() && wire.Fill(info) > maxFillForCopies {
			courier.goDirect()
		}
		return &copier{courier: courier, limit: min(256<<10, int(j.conn.MaxPayload()/2))}
	}
	return j.deliver(ctx, pack, func(emit func(rawEvent) error) error {
		choice := choice{
			replayCommand: c, job: j, lineage: newLineage(stream, j.config.Namespace), emit: emit,
			theirs: map[boundary]bool{}, ownerless: map[boundary][]rawEvent{},
		}
		defer release()
		return part.read(ctx, stream, j.conn.MaxPayload(), func(ctx context.Context, msg jetstream.Msg, meta *jetstream.MsgMetadata) error {
			unread.from.Store(meta.Sequence.Stream)
			return choice.consider(ctx, msg, meta)
		})
	})
}

// maxFillForCopies is the fill up to which copies of all that the stream holds still fit
// beside it. Above it, they would have the workers trim older events to make room.
const maxFillForCopies = 0.3

func (c *replayCommand) everything() bool {
	return c.Since == "" && c.Until == "" && c.FromSeq == 0 && c.ToSeq == 0 && len(c.Type)+len(c.UID)+len(c.Order) == 0
}

// noteReach says how far back each lane goes, since what was trimmed is gone.
func noteReach(ctx context.Context, j *job, stream jetstream.Stream) {
	for _, lane := range client.Lanes() {
		if first, err := wire.FirstFrom(ctx, stream, j.config.Namespace.Subject(lane, "*"), 1); err == nil && first != nil {
			j.env.Notef("The %s lane reaches back to %s (sequence %d).", lane, first.Time.UTC().Format(time.RFC3339), first.Sequence)
		}
	}
}

func (c *replayCommand) span() (s span, err error) {
	for i, typ := range c.Type {
		if err := grants.CheckName("--type", typ); err != nil {
			return s, cli.Usagef("%w", err)
		}
		c.Type[i] = eventfile.TypeName(typ)
	}
	for _, id := range slices.Concat(c.UID, c.Order) {
		if err := grants.CheckOrderID("the value of --uid or --order", id); err != nil {
			return s, cli.Usagef("%w", err)
		}
	}
	s.first, s.last = c.FromSeq, math.MaxUint64
	if c.ToSeq > 0 {
		s.last = c.ToSeq
	}
	if s.since, err = c.moment("--since", c.Since); err != nil {
		return s, err
	}
	if s.until, err = c.moment("--until", c.Until); err != nil {
		return s, err
	}
	if s.first > s.last || c.Until != "" && !s.since.Before(s.until) {
		return s, cli.Usagef("the range ends before it begins; --since must be before --until, and --from-seq at most --to-seq")
	}
	return s, nil
}

func (c *replayCommand) moment(flag, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if age, err := time.ParseDuration(text); err == nil {
		return time.Now().Add(-age.Abs()), nil
	}
	return parseTime(flag, text, table.Options{Timezone: c.Timezone})
}

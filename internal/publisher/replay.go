package publisher

import (
	"bytes"
	"context"
	"math"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/cli"
	"github.com/grantworker/grantworker/internal/eventfile"
	"github.com/grantworker/grantworker/internal/table"
)

type replayCommand struct {
	Since    string   `placeholder:"TIME" help:"From this time on: 2027-02-06T10:00:00Z, or an age such as 90m."`
	Until    string   `placeholder:"TIME" help:"Up to, and not including, this time."`
	Timezone string   `placeholder:"ZONE" help:"The zone of times that name none, such as UTC or Asia/Shanghai."`
	FromSeq  decimal  `placeholder:"N" help:"From this stream sequence on."`
	ToSeq    decimal  `placeholder:"N" help:"Up to and including this stream sequence."`
	Type     []string `placeholder:"TYPE" help:"Only events of these types."`
	UID      []string `placeholder:"ID" sep:"none" aliases:"user" help:"Only events for this user. May be repeated."`
	Order    []string `placeholder:"ID" sep:"none" help:"Only this order's purchase and refund, or a declared source's event with this id. May be repeated."`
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
	noteReach(ctx, j, stream)

	j.report.Replay = new(replayReport)
	r := replay{replayCommand: c, job: j, lineage: newLineage(stream, j.config.Namespace)}
	pack := func(s *client.Sender) packer {
		return &copier{sender: s, limit: min(256<<10, int(j.conn.MaxPayload()/2))}
	}
	return j.deliver(ctx, pack, func(emit func(item) error) error {
		return part.read(ctx, stream, j.conn.MaxPayload(), func(msg jetstream.Msg, sequence uint64) error {
			return r.choose(ctx, msg, sequence, emit)
		})
	})
}

// noteReach says how far back each lane goes, since what was trimmed is gone.
func noteReach(ctx context.Context, j *job, stream jetstream.Stream) {
	for _, lane := range client.Lanes() {
		if first, err := firstFrom(ctx, stream, j.config.Namespace.Subject(lane, "*"), 1); err == nil && first != nil {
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
		if err := grants.CheckID("the value of --uid or --order", id); err != nil {
			return s, cli.Usagef("%w", err)
		}
	}
	s.first, s.last = uint64(c.FromSeq), math.MaxUint64
	if c.ToSeq > 0 {
		s.last = uint64(c.ToSeq)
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

func (c *replayCommand) wants(e *grants.Event) bool {
	return (c.UID == nil || slices.Contains(c.UID, e.UID)) &&
		(c.Order == nil || e.Type != grants.TypeLike && slices.Contains(c.Order, e.ID))
}

type replay struct {
	*replayCommand
	job     *job
	lineage *lineage
	events  []grants.Event
}

// choose emits the events of one message that are to be sent again.
func (r *replay) choose(ctx context.Context, msg jetstream.Msg, sequence uint64, emit func(item) error) error {
	typ, report := client.TypeOf(msg.Subject()), r.job.report.Replay
	lanes := client.Lanes()
	lane := slices.IndexFunc(lanes, func(l client.Lane) bool { return msg.Subject() == r.job.config.Namespace.Subject(l, typ) })
	if lane < 0 || r.Type != nil && !slices.Contains(r.Type, typ) {
		return nil
	}
	report.Messages++
	r.events = grants.AppendMessage(r.events[:0], typ, msg.Data())
	origins := parseOrigins(msg.Headers().Get(originHeader), len(r.events))
	for i := range r.events {
		e := &r.events[i]
		if !r.wants(e) {
			continue
		}
		it := item{typ: typ, json: e.Payload, origin: origin{r.lineage.stream, lanes[lane], sequence}}
		if origins != nil {
			it.origin = origins[i]
			if needed, err := r.lineage.standsIn(ctx, it.origin, e); err != nil {
				return err
			} else if !needed {
				report.Copies++
				continue
			}
		}
		// A malformed event is known by its bytes, which neighbours could change
		// the reading of.
		if it.alone = e.Flaw != ""; !it.alone && (bytes.IndexByte(it.json, '\n') >= 0 || len(it.json) > 16<<10) {
			it.json = e.AppendJSON(nil)
		}
		const headerRoom = 512
		if grants.CheckName("", typ) != nil || int64(len(it.json))+headerRoom > r.job.conn.MaxPayload() {
			report.Unsendable++
			continue
		}
		report.Events++
		if err := emit(it); err != nil {
			return err
		}
	}
	return nil
}

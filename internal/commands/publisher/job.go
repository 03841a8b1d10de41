package publisher

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/consumer/binding"
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/config"
	"github.com/grantworker/grantworker/internal/wire"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/report"
)

// delivery is the flags of the commands that send.
type delivery struct {
	DryRun  bool          `xor:"mode" help:"Send nothing, and say what would become of the events."`
	Wait    bool          `xor:"mode" help:"Return when the workers have settled everything, and say what became of it."`
	Timeout time.Duration `placeholder:"DURATION" help:"With --wait, fail if settling takes longer than this, such as 10m."`
	Rate    int           `placeholder:"N" help:"Send at most this many events a second."`
	JSON    bool          `help:"Report in JSON."`
}

// rawEvent is an event on its way out, as JSON.
type rawEvent struct {
	typ  string
	json []byte
	// The rest is set only by a replay. An event that is alone must not share its message.
	origin   origin
	received time.Time
	alone    bool
}

// appendEvents decodes the JSON as a worker would.
func (raw rawEvent) appendEvents(events []grants.Event) []grants.Event {
	return wire.AppendEvents(events, raw.typ, raw.json, nil, raw.received)
}

// feed gives events to emit, in order, until that fails.
type feed func(emit func(rawEvent) error) error

// job is one run of a command that sends.
type job struct {
	delivery
	env    *cli.Env
	config *config.Config
	lane   client.Lane
	// replays is whether the events come from the stream, so that even a preview needs NATS.
	replays bool
	// total is the number of events, or 0 if that is not known beforehand.
	total int
	// recurs is [eventfile.Set.Recurs], or nil if any event's boundary may come again.
	recurs func(i int) bool
	report jobReport
	// settledDirectly counts the events that a worker took directly, and has settled.
	settledDirectly atomic.Int64

	store *store.Store
	rules *catalog.Rules
	conn  *nats.Conn
}

func (d delivery) newJob(ctx context.Context, env *cli.Env, lane client.Lane, replays bool) (_ *job, err error) {
	switch {
	case d.Rate < 0:
		return nil, cli.Usagef("--rate is %d; it must be 1 or more", d.Rate)
	case d.Timeout < 0, d.Timeout > 0 && !d.Wait:
		return nil, cli.Usagef("--timeout is a positive time, such as 10m, and goes with --wait")
	}
	j := &job{delivery: d, env: env, lane: lane, replays: replays, report: jobReport{DryRun: d.DryRun}}
	var needs []config.Need
	if !d.DryRun || replays {
		needs = append(needs, config.NATS)
	}
	if d.DryRun || d.Wait {
		needs = append(needs, config.Postgres)
	}
	j.config, err = env.Config(ctx, needs...)
	return j, err
}

// connect reaches every server that the job will need, before anything is sent.
func (j *job) connect(ctx context.Context) (err error) {
	if j.DryRun || j.Wait {
		if err := j.readRules(ctx); err != nil {
			return err
		}
	}
	if !j.DryRun || j.replays {
		j.env.Notef("NATS: %s, stream %s", j.config.NATSServer(), j.config.Namespace.Stream())
		j.conn, err = j.env.NATS(j.config)
	}
	return err
}

func (j *job) readRules(ctx context.Context) (err error) {
	if j.store, err = j.env.Reader(ctx, j.config); err == nil {
		j.rules, err = j.store.Rules(ctx)
	}
	return err
}

func (j *job) stream(ctx context.Context) (jetstream.Stream, error) {
	js, err := j.config.NATSDomain.JetStream(j.conn)
	if err != nil {
		return nil, err
	}
	name := j.config.Namespace.Stream()
	stream, err := js.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, fmt.Errorf("NATS has no stream %s; start a worker first (grantworker run), and check that it has the same GRANT_NAMESPACE", name)
	} else if err != nil {
		return nil, fmt.Errorf("look up the stream %s, which needs permission for $JS.API.STREAM.INFO.%[1]s: %w", name, err)
	}
	if j.Wait {
		pair := binding.Pair{Store: j.store, JetStream: js, Namespace: j.config.Namespace, Server: j.config.NATSServer()}
		err = pair.Check(ctx)
	}
	return stream, err
}

// deliver previews or sends the events, and reports. If pack is not nil, it
// makes the messages in the sender's place.
func (j *job) deliver(ctx context.Context, pack func(*client.Sender) packer, events feed) error {
	var err error
	if j.DryRun {
		err = j.preview(ctx, events)
	} else {
		err = j.sendAndWait(ctx, pack, events)
	}
	switch {
	case err != nil:
		return err
	case j.JSON:
		return j.env.PrintJSON(j.report)
	}
	j.report.print(j.env.Linef)
	return nil
}

func (j *job) sendAndWait(ctx context.Context, pack func(*client.Sender) packer, events feed) (err error) {
	var stream jetstream.Stream
	if j.Wait {
		j.report.Run = rand.Text()
		if stream, err = j.stream(ctx); err != nil {
			return err
		}
	}
	var first []grants.Event
	noteFirst := func(emit func(rawEvent) error) error {
		return events(func(raw rawEvent) error {
			if first == nil {
				raw.json = bytes.Clone(raw.json)
				first = raw.appendEvents(nil)[:1]
			}
			return emit(raw)
		})
	}
	if err := j.send(ctx, pack, noteFirst); err != nil {
		if ctx.Err() != nil {
			err = errors.New("interrupted")
		}
		return fmt.Errorf("%w\nThe stream has confirmed %s. It is safe to run the same command again: nothing is granted twice",
			err, count(j.report.Sent, "event"))
	}
	if !j.Wait || j.report.Sent == 0 {
		return nil
	}
	if err = j.awaitSettled(ctx, stream); err == nil {
		j.report.Outcomes, err = report.RunTally(ctx, j.store, j.report.Run, j.report.Sent)
	}
	if err == nil && len(j.report.Outcomes) == 1 && j.report.Outcomes[0].Outcome == grants.Duplicate {
		err = j.checkKnown(ctx, first)
	}
	if err != nil {
		return fmt.Errorf("sent %s, but cannot say what became of them: %w", count(j.report.Sent, "event"), err)
	}
	return nil
}

package publisher

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/files/eventfile"
	"github.com/grantworker/grantworker/internal/files/table"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/report"
)

type campaignCommand struct {
	Name string `arg:"" help:"The campaign's name. Each user is granted once under it."`
	input
	Item       []int64 `required:"" sep:"none" placeholder:"ID" help:"The item to grant. May be repeated."`
	Quantity   []int64 `sep:"none" placeholder:"N" help:"How many each user gets: once for each --item, in their order. The default is the file's quantity column, or 1."`
	At         string  `placeholder:"TIME" help:"When to grant it, such as 2027-02-06T00:00:00+08:00. The default is now."`
	ValidUntil string  `placeholder:"TIME" help:"When the consumables that it gives end. The default is the catalog's."`
	delivery
}

func (c *campaignCommand) Run(ctx context.Context, env *cli.Env) error {
	e, err := c.event()
	if err != nil {
		return err
	}
	j, err := c.newJob(ctx, env, client.Bulk, false)
	if err != nil {
		return err
	}
	set, err := c.load(ctx, env, func(f *table.File) (*eventfile.Set, error) {
		return eventfile.ReadUsers(f, eventfile.Campaign{Event: e, QuantityGiven: len(c.Quantity) > 0}, c.SkipInvalid)
	})
	if err != nil {
		return err
	}
	defer set.Close()
	if err := j.connect(ctx); err != nil {
		return err
	}
	j.report.Campaign = &campaignReport{Name: c.Name, Repeated: set.Repeated}
	c.warn(ctx, j, &e, set.OwnQuantities)
	if j.rules != nil {
		j.report.Campaign.Unseen = new(0)
	}
	// A preview counts as it goes. A real run has to count first, since a grant makes its user known.
	if j.rules != nil && !c.DryRun {
		err := inBatches(ctx, feedOf(set), func(ctx context.Context, batch []grants.Event) error {
			return j.report.Campaign.countUnseen(ctx, j.store, batch)
		})
		if ctx.Err() != nil {
			return err
		} else if err != nil {
			j.report.Campaign.Unseen, j.report.Campaign.UnseenExamples = nil, nil
			env.Notef("Warning: the uids could not be checked against the database: %v", err)
		}
	}
	return j.deliverFile(ctx, &c.input, set)
}

// event is what every user gets, with a stand-in for the uid.
func (c *campaignCommand) event() (grants.Event, error) {
	e := grants.Event{Type: grants.TypeCampaign, Campaign: c.Name, UID: "0"}
	if len(c.Quantity) > 0 && len(c.Quantity) != len(c.Item) {
		return e, cli.Usagef("give --quantity once for each --item, as in --item 10 --quantity 50 --item 1 --quantity 1")
	}
	for i, item := range c.Item {
		if slices.Contains(c.Item[:i], item) {
			return e, cli.Usagef("--item %d is given twice; give it once, with a --quantity", item)
		}
		if e.Items = append(e.Items, grants.Line{ItemID: item, Quantity: 1}); len(c.Quantity) > 0 {
			e.Items[i].Quantity = c.Quantity[i]
		}
	}
	if c.At != "" {
		var err error
		if e.DeliverAt, err = parseTime("--at", c.At, c.Options); err != nil {
			return e, err
		}
	}
	if c.ValidUntil != "" {
		var err error
		if e.ValidUntil, err = parseTime("--valid-until", c.ValidUntil, c.Options); err != nil {
			return e, err
		}
		// A refusal would use the campaign's name up for every user.
		if !e.ValidUntil.After(time.Now()) || !e.ValidUntil.After(e.DeliverAt) {
			return e, cli.Usagef("--valid-until %s is not after the grant, so it would be refused; give a later time", e.ValidUntil.Format(time.RFC3339))
		}
	}
	if err := e.Validate(); err != nil {
		return e, cli.Usagef("%w", err)
	}
	return e, nil
}

func parseTime(flag, text string, opts table.Options) (time.Time, error) {
	clock, err := opts.Clock()
	if err != nil {
		return time.Time{}, cli.Usagef("%w", err)
	}
	return cli.ParseTime(clock, flag, text)
}

// warn says what stands in the campaign's way, if there is a database to ask.
func (c *campaignCommand) warn(ctx context.Context, j *job, e *grants.Event, ownQuantities bool) {
	note := j.env.Notef
	if c.At != "" && e.DeliverAt.Before(time.Now()) {
		note("Warning: --at %s is in the past, so the grant is due at once.", e.DeliverAt.Format(time.RFC3339))
	}
	if j.rules == nil && j.config.DatabaseURL != "" {
		if err := j.readRules(ctx); err != nil {
			note("Warning: the item could not be checked against the catalog: %v", err)
		}
	}
	if j.rules == nil {
		return
	}
	if j.rules.ClosedCampaigns[c.Name] {
		note("Warning: the campaign %s was revoked and is closed, so its events are refused; give a new name.", c.Name)
		return
	}
	ending := func(line grants.Line) bool { return j.rules.IsConsumable(line.ItemID) }
	if c.ValidUntil != "" && (e.End(j.rules.Ignored).IsZero() || !slices.ContainsFunc(j.rules.Expand(e.Items), ending)) {
		note("Warning: --valid-until has no effect, since the campaign gives no consumable, or the catalog lists valid_until under ignore_fields.")
	}
	for _, line := range e.Items {
		switch item := j.rules.Item(line.ItemID); {
		case item == nil:
			note("Warning: the catalog has no item %d, so the events are parked until it has.", line.ItemID)
		case item.Retired:
			note("Warning: item %d is retired, so the events are refused.", item.ID)
		case item.Cap() > 0 && line.Quantity > item.Cap():
			note("Warning: a user may hold only %d of item %d, so the events are refused.", item.Cap(), item.ID)
		case ownQuantities:
			note("Each user gets their row's quantity of item %d, %s.", item.ID, grants.Quote(item.Name))
		default:
			note("Each user gets %s of item %d, %s.", number(line.Quantity), item.ID, grants.Quote(item.Name))
		}
	}
}

type campaignReport struct {
	Name     string `json:"name"`
	Repeated int    `json:"repeated_uids"`
	// Unseen is counted only with a database at hand.
	Unseen         *int     `json:"unseen_uids,omitzero"`
	UnseenExamples []string `json:"unseen_examples,omitempty"`
}

func (r *campaignReport) countUnseen(ctx context.Context, s *store.Store, batch []grants.Event) error {
	const examples = 5
	uids := make([]string, len(batch))
	for i := range batch {
		uids[i] = batch[i].UID
	}
	unseen, err := report.UnseenUsers(ctx, s, uids)
	*r.Unseen += len(unseen)
	r.UnseenExamples = append(r.UnseenExamples, unseen[:min(len(unseen), examples-len(r.UnseenExamples))]...)
	return err
}

func (r *campaignReport) print(line printer) {
	var examples []string
	for _, uid := range r.UnseenExamples {
		examples = append(examples, grants.Quote(uid))
	}
	text := count(r.Repeated, "repeated uid") + "; " + count(*r.Unseen, "uid") + " never seen before"
	if len(examples) > 0 {
		text += ", such as " + strings.Join(examples, ", ")
	}
	line("%s.", text)
}

package publisher

import (
	"context"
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
	Item     int64  `required:"" placeholder:"ID" help:"The item to grant."`
	Quantity int64  `default:"1" placeholder:"N" help:"How many each user gets."`
	At       string `placeholder:"TIME" help:"When to grant it, such as 2027-02-06T00:00:00+08:00. The default is now."`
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
	set, err := c.load(ctx, env, func(f *table.File) (*eventfile.Set, error) { return eventfile.ReadUsers(f, e, c.SkipInvalid) })
	if err != nil {
		return err
	}
	defer set.Close()
	if err := j.connect(ctx); err != nil {
		return err
	}
	j.report.Campaign = &campaignReport{Name: c.Name, Repeated: set.Repeated}
	if c.DryRun {
		j.report.Campaign.Unseen = new(0)
	}
	c.warn(ctx, j, &e)
	return j.deliverFile(ctx, &c.input, set)
}

// event is what every user gets, with a stand-in for the uid.
func (c *campaignCommand) event() (grants.Event, error) {
	e := grants.Event{Type: grants.TypeCampaign, Campaign: c.Name, UID: "0", Items: []grants.Line{{ItemID: c.Item, Quantity: c.Quantity}}}
	if c.At != "" {
		var err error
		if e.DeliverAt, err = parseTime("--at", c.At, c.Options); err != nil {
			return e, err
		}
	}
	if err := e.Validate(); err != nil {
		return e, cli.Usagef("%w", err)
	}
	return e, nil
}

func parseTime(flag, text string, opts table.Options) (time.Time, error) {
	zone, err := opts.Zone()
	if err != nil {
		return time.Time{}, cli.Usagef("%w", err)
	}
	t, err := table.ParseTime(text, zone)
	if err != nil {
		return t, cli.Usagef("%s %q %w", flag, text, err)
	}
	return t, nil
}

// warn says what stands in the campaign's way, if there is a database to ask.
func (c *campaignCommand) warn(ctx context.Context, j *job, e *grants.Event) {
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
	switch item := j.rules.Item(c.Item); {
	case j.rules.ClosedCampaigns[c.Name]:
		note("Warning: the campaign %s was revoked and is closed, so its events are refused; give a new name.", c.Name)
	case item == nil:
		note("Warning: the catalog has no item %d, so the events are parked until it has.", c.Item)
	case item.Retired:
		note("Warning: item %d is retired, so the events are refused.", c.Item)
	case item.Cap() > 0 && c.Quantity > item.Cap():
		note("Warning: a user may hold only %d of item %d, so the events are refused.", item.Cap(), c.Item)
	default:
		note("Each user gets %s of item %d, %s.", number(c.Quantity), c.Item, grants.Quote(item.Name))
	}
}

type campaignReport struct {
	Name     string `json:"name"`
	Repeated int    `json:"repeated_uids"`
	// Unseen is counted only in a preview.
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

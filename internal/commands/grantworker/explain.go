package grantworker

import (
	"context"
	"errors"
	"fmt"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/store/report"
)

type explainCommand struct {
	Order   string `xor:"subject" placeholder:"ID" help:"An order's id."`
	UID     string `xor:"subject" name:"uid" placeholder:"ID" help:"A user's id."`
	Name    string `xor:"subject" placeholder:"NAME" help:"A user's name, in any case."`
	Message string `xor:"subject" placeholder:"ID" help:"A message's id, for its like reward."`
	Source  string `xor:"subject" and:"boundary" placeholder:"NAME" help:"Any source, with --id."`
	ID      string `and:"boundary" name:"id" placeholder:"ID" help:"The business id within --source; for a campaign, <campaign>:<uid>."`
	Limit   int    `default:"25" help:"How many of the latest grants, spends and parked events to tell of, up to 1000."`
	jsonFlag
}

func (c explainCommand) Validate() error {
	switch {
	case c.Order+c.UID+c.Name+c.Message+c.Source == "":
		return errors.New("give --order ID, --uid ID, --name NAME, --message ID, or --source NAME --id ID")
	case c.Limit < 1 || c.Limit > operate.MaxLimit:
		return fmt.Errorf("--limit must be from 1 to %d", operate.MaxLimit)
	}
	return nil
}

func (c explainCommand) Run(ctx context.Context, env *cli.Env) error {
	q := operate.Question{UID: c.UID, Source: c.Source, ID: c.ID, Limit: c.Limit}
	switch {
	case c.Order != "":
		q.Source, q.ID = grants.TypePurchase, c.Order
	case c.Message != "":
		q.Source, q.ID = grants.TypeLike, c.Message
	}
	if err := q.Validate(); err != nil && c.Name == "" {
		return cli.Usagef("%w", err)
	}
	s, err := database(ctx, env, false)
	if err != nil {
		return err
	}
	if c.Name != "" {
		user, err := report.UserNamed(ctx, s, c.Name)
		if err != nil {
			return err
		}
		q.UID = user.UID
	}
	explanation, err := operate.Explain(ctx, s, q)
	if err != nil {
		return err
	}
	if c.JSON {
		return env.PrintJSON(explanation)
	}
	printExplanation(env, explanation)
	return nil
}

func printExplanation(env *cli.Env, e operate.Explanation) {
	env.Linef("%s", e.Summary)
	if len(e.Entries) > 0 {
		env.Linef("")
	}
	if e.More > 0 {
		env.Linef("Not shown: %s. Raise --limit, or ask about one order.", e.Omitted)
	}
	for _, entry := range e.Entries {
		clock := operate.Clock(entry.At)
		env.Linef("%s  %s", clock, entry.Text)
		for _, row := range entry.Rows {
			env.Linef("%*s    row %s", len(clock), "", row)
		}
	}
	if e.Backpack != nil {
		env.Linef("")
		printBackpack(env, e.Backpack)
	}
}

func printBackpack(env *cli.Env, b *report.Backpack) {
	title := "Items in the backpack of user " + grants.Quote(b.UID)
	if b.Name != "" {
		title += ", named " + grants.Quote(b.Name)
	}
	var rows [][]string
	for _, item := range b.Items {
		name := item.Name
		if item.ItemID == b.Badge {
			name += " (worn)"
		}
		if item.Retired {
			name += " (retired)"
		}
		if !item.ValidUntil.IsZero() {
			name += ", until " + operate.Clock(item.ValidUntil)
		}
		if len(item.Expiring) > 0 {
			name += ", of which the first " + operate.Number(item.Expiring[0].Quantity) + " end at " + operate.Clock(item.Expiring[0].ValidUntil)
		}
		rows = append(rows, []string{fmt.Sprintf("item %d", item.ItemID), operate.Number(item.Remaining) + " × " + name})
	}
	printSection(env, title, rows)
}

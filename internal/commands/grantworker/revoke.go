package grantworker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/admin"
)

type revokeCommand struct {
	Order    string `xor:"subject" placeholder:"ID" help:"The order to take back."`
	Campaign string `xor:"subject,source" placeholder:"NAME" help:"The campaign to close for good and take back."`
	Source   string `xor:"source" placeholder:"NAME" help:"The declared source that --order belongs to, if it is no purchase."`
	Reason   string `required:"" placeholder:"TEXT" help:"Why, for the record."`
	Yes      bool   `help:"Do it. Without this, revoke only shows what it would take back."`
	acting
	reporting
}

func (c revokeCommand) Validate() error {
	if c.Order == "" && c.Campaign == "" {
		return errors.New("give --order ID or --campaign NAME")
	}
	return nil
}

func (c revokeCommand) Run(ctx context.Context, env *cli.Env) error {
	progress := rate.Sometimes{Interval: 5 * time.Second}
	progress.Do(func() {}) // so that a short run prints none
	revocation := admin.Revocation{
		Source: c.Source, OrderID: c.Order, Campaign: c.Campaign, By: c.operator(c.Reason), Preview: !c.Yes,
		Progress: func(r admin.RevokeReport) {
			progress.Do(func() { env.Notef("%s so far", operate.Count(r.Revoked, "grant")) })
		},
	}
	if err := revocation.Validate(); err != nil {
		return cli.Usagef("%w", err)
	}
	s, err := database(ctx, env, c.Yes)
	if err != nil {
		return err
	}
	report, err := admin.Revoke(ctx, s, revocation)
	switch {
	case err != nil && c.Yes && c.Campaign != "" && !errors.Is(err, store.ErrNoCatalog):
		return fmt.Errorf("stopped after revoking %s: %w; run the same command again to go on", operate.Count(report.Revoked, "grant"), err)
	case err != nil:
		return err
	case c.JSON:
		return cli.PrintJSON(env, report)
	}
	c.print(env, s.KnownRules(), report)
	return nil
}

func (c revokeCommand) print(env *cli.Env, rules *catalog.Rules, r admin.RevokeReport) {
	did := func(verb, past string) string {
		if r.Preview {
			return "Would " + verb
		}
		return past
	}
	if c.Campaign != "" {
		env.Linef("%s the campaign %s for good: any of its events still to come are refused as cancelled.", did("close", "Closed"), c.Campaign)
	}
	if r.Empty() {
		env.Linef("No event of %s has been settled or parked. Unless they are all still in the stream, the name is misspelt.", c.Campaign)
	}
	env.Linef("%s %s.", did("revoke", "Revoked"), operate.Count(r.Revoked, "grant"))
	var rows [][]string
	for _, item := range r.Items {
		rows = append(rows, []string{operate.ItemName(rules, item.ItemID),
			operate.Number(item.Quantity) + " taken back", operate.Number(item.Spent) + " already spent"})
	}
	printColumns(env, "  ", rows)
	if r.Cancelled > 0 {
		env.Linef("%s %s.", did("cancel", "Cancelled"), operate.Count(r.Cancelled, "parked event"))
	}
	var rest []string
	if r.Earlier > 0 {
		rest = append(rest, operate.Number(r.Earlier)+" revoked before")
	}
	if r.Refused > 0 {
		rest = append(rest, operate.Number(r.Refused)+" refused, with nothing to take back")
	}
	if rest != nil {
		env.Linef("Left as they are: %s.", strings.Join(rest, "; "))
	}
	if r.Preview {
		env.Linef("Nothing was changed. Add --yes to do it.")
	}
}

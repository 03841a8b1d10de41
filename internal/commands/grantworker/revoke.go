package grantworker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/admin"
)

type revokeCommand struct {
	Order    []string `xor:"subject" sep:"none" placeholder:"ID" help:"An order to take back. May be repeated."`
	Campaign []string `xor:"subject,source" sep:"none" placeholder:"NAME" help:"A campaign to close for good and take back. May be repeated."`
	Source   string   `xor:"source" placeholder:"NAME" help:"The declared source that --order belongs to, if it is no purchase."`
	Reason   string   `required:"" placeholder:"TEXT" help:"Why, for the record."`
	Yes      bool     `help:"Do it. Without this, revoke only shows what it would take back."`
	acting
	reporting
}

func (c revokeCommand) revocations() (all []admin.Revocation) {
	by := c.operator(c.Reason)
	for _, id := range cli.Distinct(c.Order) {
		all = append(all, admin.Revocation{Source: c.Source, OrderID: id, By: by, Preview: !c.Yes})
	}
	for _, name := range cli.Distinct(c.Campaign) {
		all = append(all, admin.Revocation{Campaign: name, By: by, Preview: !c.Yes})
	}
	return all
}

func (c revokeCommand) Validate() error {
	switch {
	case len(c.Order)+len(c.Campaign) == 0:
		return errors.New("give --order ID or --campaign NAME")
	case slices.Contains(c.Order, ""), slices.Contains(c.Campaign, ""):
		return errors.New("an --order or a --campaign is empty; give it a value")
	}
	return nil
}

type revokeReport struct {
	OrderID  string `json:"order_id,omitempty"`
	Campaign string `json:"campaign,omitempty"`
	admin.RevokeReport
}

func (c revokeCommand) Run(ctx context.Context, env *cli.Env) error {
	all := c.revocations()
	for _, r := range all {
		if err := r.Validate(); err != nil {
			return cli.Usagef("%w", err)
		}
	}
	s, err := database(ctx, env, c.Yes)
	if err != nil {
		return err
	}
	if len(c.Order) > 1 {
		if err := checkOrders(ctx, s, all); err != nil {
			return err
		}
	}
	var total int64
	for i, r := range all {
		report, err := revoke(ctx, env, s, r)
		switch {
		case err != nil && c.Yes && len(all) > 1:
			return fmt.Errorf("%w\nDone: %s\nStill to do: %s", err, cmp.Or(subjects(all[:i]...), "none"), subjects(all[i:]...))
		case err != nil:
			return err
		case c.JSON:
			if err := cli.PrintJSON(env, report); err != nil {
				return err
			}
		case len(all) > 1:
			env.Linef("For %s:", subjects(r))
			c.print(env, s.KnownRules(), report)
			env.Linef("")
		default:
			c.print(env, s.KnownRules(), report)
		}
		total += report.Revoked
	}
	if !c.JSON && len(all) > 1 {
		env.Linef("%s %s in all.", c.did("revoke", "Revoked"), operate.Count(total, "grant"))
	}
	if !c.JSON && !c.Yes {
		env.Linef("Nothing was changed. Add --yes to do it.")
	}
	return nil
}

// checkOrders names every mistyped id before the first order is revoked, since that cannot be undone.
func checkOrders(ctx context.Context, s *store.Store, orders []admin.Revocation) error {
	var unknown []error
	for _, r := range orders {
		r.Preview = true
		if _, err := admin.Revoke(ctx, s, r); errors.As(err, new(store.NotFoundError)) {
			unknown = append(unknown, err)
		} else if err != nil {
			return fmt.Errorf("nothing was changed: %w", err)
		}
	}
	return errors.Join(unknown...)
}

func revoke(ctx context.Context, env *cli.Env, s *store.Store, r admin.Revocation) (revokeReport, error) {
	progress := rate.Sometimes{Interval: 5 * time.Second}
	progress.Do(func() {}) // so that a short run prints none
	r.Progress = func(r admin.RevokeReport) {
		progress.Do(func() { env.Notef("%s so far", operate.Count(r.Revoked, "grant")) })
	}
	report, err := admin.Revoke(ctx, s, r)
	if err != nil && !r.Preview && r.Campaign != "" && !errors.Is(err, store.ErrNoCatalog) {
		err = fmt.Errorf("stopped after revoking %s of %s: %w; run the same command again to go on", operate.Count(report.Revoked, "grant"), r.Campaign, err)
	}
	return revokeReport{r.OrderID, r.Campaign, report}, err
}

func subjects(revocations ...admin.Revocation) string {
	names := make([]string, len(revocations))
	for i, r := range revocations {
		if names[i] = "order " + grants.Quote(r.OrderID); r.Campaign != "" {
			names[i] = "campaign " + r.Campaign
		}
	}
	return strings.Join(names, ", ")
}

func (c revokeCommand) did(verb, past string) string {
	if c.Yes {
		return past
	}
	return "Would " + verb
}

func (c revokeCommand) print(env *cli.Env, rules *catalog.Rules, r revokeReport) {
	if r.Campaign != "" {
		env.Linef("%s the campaign %s for good: any of its events still to come are refused as cancelled.", c.did("close", "Closed"), r.Campaign)
	}
	if r.Empty() {
		env.Linef("No event of %s has been settled or parked. Unless they are all still in the stream, the name is misspelt.", r.Campaign)
	}
	env.Linef("%s %s.", c.did("revoke", "Revoked"), operate.Count(r.Revoked, "grant"))
	var rows [][]string
	for _, item := range r.Items {
		rows = append(rows, []string{operate.ItemName(rules, item.ItemID),
			operate.Number(item.Quantity) + " taken back", operate.Number(item.Spent) + " already spent"})
	}
	printColumns(env, "  ", rows)
	if r.Cancelled > 0 {
		env.Linef("%s %s.", c.did("cancel", "Cancelled"), operate.Count(r.Cancelled, "parked event"))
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
}

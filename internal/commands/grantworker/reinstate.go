package grantworker

import (
	"context"
	"fmt"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/store/admin"
	"github.com/grantworker/grantworker/store/report"
)

type reinstateCommand struct {
	Order          []string      `sep:"none" placeholder:"ID" help:"An order whose refunds to undo, or whose refusal to decide again. May be repeated."`
	Source         string        `placeholder:"NAME" help:"The source of --order, if it is no purchase. With --catalog-version, only this source's orders."`
	CatalogVersion int32         `placeholder:"N" help:"All the orders that this version refused, for --refusal, --item or both."`
	Refusal        grants.Reason `placeholder:"REASON" help:"Only those refused as sold_out, limit_reached, retired or expired."`
	Item           int64         `placeholder:"ID" help:"Only those that failed on this item, or asked for it."`
	correctionFlags
}

func (c reinstateCommand) Run(ctx context.Context, env *cli.Env) error {
	asked := admin.Reinstatement{
		Source: c.Source, OrderIDs: c.Order, Refusals: report.Refusals{CatalogVersion: c.CatalogVersion, Reason: c.Refusal, ItemID: c.Item},
		By: c.operator(c.Reason), Preview: !c.Yes, Progress: progress(env, "order"),
	}
	if err := asked.Validate(); err != nil {
		return cli.Usagef("%w", err)
	}
	s, err := database(ctx, env, c.Yes)
	if err != nil {
		return err
	}
	r, err := admin.Reinstate(ctx, s, asked)
	switch {
	case err != nil && c.Yes && len(r.Orders) > 0:
		return fmt.Errorf("stopped after reinstating %s: %w; run the same command again to go on", operate.Count(r.Granted+r.Reinstated, "order"), err)
	case err != nil:
		return err
	}
	return env.Conclude(c.JSON, r, func() { c.print(env, s.KnownRules(), r) }, r.Blocked > 0)
}

func (c reinstateCommand) print(env *cli.Env, rules *catalog.Rules, r admin.ReinstateReport) {
	for _, o := range r.Orders {
		it := operate.Subject(o.Source, o.OrderID)
		if o.UID != "" {
			it += " of user " + grants.Quote(o.UID)
		}
		undoing := ""
		if o.Undone > 0 {
			undoing = ", undoing " + operate.Count(int64(o.Undone), "refund")
		}
		switch {
		case o.Outcome == "":
			env.Linef("%s over %s (%s): %s.", c.did("pass", "Passed"), it, o.Reason, o.Detail)
		case len(c.Order) == 0: // There may be thousands, and --json lists them.
		case o.Outcome == grants.Duplicate:
			env.Linef("No change: %s is not refused, and nothing of it stands refunded.", it)
		case o.Outcome == grants.Granted:
			env.Linef("%s the refused %s%s: %s.", c.did("grant", "Granted"), it, undoing, operate.Items(rules, o.Items))
		default:
			env.Linef("%s %s%s and returning %s.", c.did("reinstate", "Reinstated"), it, undoing, operate.Items(rules, o.Items))
		}
		if o.Outcome != "" && o.Detail != "" {
			env.Linef("Left out of %s: %s.", it, o.Detail)
		}
	}
	if len(c.Order) != 1 {
		env.Linef("%s %s of %s in all: %s.", c.did("reinstate", "Reinstated"),
			operate.Number(r.Granted+r.Reinstated), operate.Count(int64(len(r.Orders)), "order"), operate.Items(rules, r.Items))
	}
	if r.Granted > 0 && !c.Yes {
		env.Linef("Warning: a refused order may have been paid back already, and its user would then have both. " +
			"Ask the upstream, and `revoke` any order that it has paid back.")
	}
	if r.Granted+r.Reinstated > 0 {
		c.endPreview(env)
	}
}

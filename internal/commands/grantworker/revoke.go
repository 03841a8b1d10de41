package grantworker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/store/admin"
)

type revokeCommand struct {
	Order    []string `xor:"subject,user" sep:"none" placeholder:"ID" help:"An order to take back. May be repeated."`
	Campaign []string `xor:"subject,source" sep:"none" placeholder:"NAME" help:"A campaign to close for good and take back. May be repeated."`
	UID      []string `xor:"user" sep:"none" name:"uid" placeholder:"ID" help:"Only this user's grant of --campaign, which stays open. May be repeated."`
	Source   string   `xor:"source" placeholder:"NAME" help:"The source of --order, if it is no purchase: a declared one, or exchange."`
	correctionFlags
}

func (c revokeCommand) revocations(env *cli.Env) (all []admin.Revocation) {
	note := progress(env, "grant")
	add := func(r admin.Revocation) {
		r.By, r.Preview, r.Progress = c.operator(c.Reason), !c.Yes, func(r admin.RevokeReport) { note(r.Revoked) }
		all = append(all, r)
	}
	for _, id := range cli.Distinct(c.Order) {
		add(admin.Revocation{Source: c.Source, OrderID: id})
	}
	for _, name := range cli.Distinct(c.Campaign) {
		for _, uid := range cli.Distinct(c.UID) {
			add(admin.Revocation{Campaign: name, UID: uid})
		}
		if len(c.UID) == 0 {
			add(admin.Revocation{Campaign: name})
		}
	}
	return all
}

func (c revokeCommand) Validate() error {
	switch {
	case len(c.Order)+len(c.Campaign) == 0:
		return errors.New("give --order ID or --campaign NAME")
	case slices.Contains(slices.Concat(c.Order, c.Campaign, c.UID), ""):
		return errors.New("an --order, a --campaign or a --uid is empty; give it a value")
	}
	return nil
}

type revokeReport struct {
	OrderID  string `json:"order_id,omitempty"`
	Campaign string `json:"campaign,omitempty"`
	UID      string `json:"uid,omitempty"`
	admin.RevokeReport
}

func (c revokeCommand) Run(ctx context.Context, env *cli.Env) error {
	all := c.revocations(env)
	for _, r := range all {
		if err := r.Validate(); err != nil {
			return cli.Usagef("%w", err)
		}
	}
	s, err := database(ctx, env, c.Yes)
	if err != nil {
		return err
	}
	reports, err := admin.RevokeAll(ctx, s, all...)
	if last := len(reports) - 1; err != nil && last >= 0 {
		reports, err = reports[:last], c.stopped(err, all, last, reports[last])
	}
	var total int64
	for i, report := range reports {
		switch r := all[i]; {
		case c.JSON:
			err = cmp.Or(err, env.PrintJSON(revokeReport{r.OrderID, r.Campaign, r.UID, report}))
		case len(all) > 1:
			env.Linef("For %s:", subjects(r))
			c.print(env, s.KnownRules(), r, report)
			env.Linef("")
		default:
			c.print(env, s.KnownRules(), r, report)
		}
		total += report.Revoked
	}
	if err != nil {
		return err
	}
	if !c.JSON && len(all) > 1 {
		env.Linef("%s %s in all.", c.did("revoke", "Revoked"), operate.Count(total, "grant"))
	}
	c.endPreview(env)
	return nil
}

// stopped says how far the command got before one of its revocations failed.
func (c revokeCommand) stopped(err error, all []admin.Revocation, at int, report admin.RevokeReport) error {
	if c.Yes && all[at].ClosesCampaign() {
		err = fmt.Errorf("stopped after revoking %s of %s: %w; run the same command again to go on", operate.Count(report.Revoked, "grant"), all[at].Campaign, err)
	}
	if c.Yes && len(all) > 1 {
		err = fmt.Errorf("%w\nDone: %s\nStill to do: %s", err, cmp.Or(subjects(all[:at]...), "none"), subjects(all[at:]...))
	}
	return err
}

func subjects(revocations ...admin.Revocation) string {
	names := make([]string, len(revocations))
	for i, r := range revocations {
		switch {
		case r.UID != "":
			names[i] = "user " + grants.Quote(r.UID) + " in campaign " + r.Campaign
		case r.Campaign != "":
			names[i] = "campaign " + r.Campaign
		default:
			names[i] = "order " + grants.Quote(r.OrderID)
		}
	}
	return strings.Join(names, ", ")
}

func (c revokeCommand) print(env *cli.Env, rules *catalog.Rules, asked admin.Revocation, r admin.RevokeReport) {
	if asked.ClosesCampaign() {
		env.Linef("%s the campaign %s for good: any of its events still to come are refused as cancelled.", c.did("close", "Closed"), asked.Campaign)
	}
	switch {
	case r.Empty() && asked.ClosesCampaign():
		env.Linef("No event of %s has been settled or parked. Unless they are all still in the stream, the name is misspelt.", asked.Campaign)
	case r.Empty():
		env.Linef("%s %s, whose event has not come. Unless that is still in the stream, a name or an id is misspelt.", c.did("bar", "Barred"), subjects(asked))
	}
	env.Linef("%s %s.", c.did("revoke", "Revoked"), operate.Count(r.Revoked, "grant"))
	var rows [][]string
	for _, item := range r.Items {
		row := []string{operate.ItemName(rules, item.ItemID), operate.Number(item.Quantity) + " taken back", operate.Number(item.Spent) + " already spent"}
		if others := r.FromOthers.Of(item.ItemID); others > 0 {
			row[1] += ", " + operate.Number(others) + " of them from the user's other units"
		}
		rows = append(rows, row)
	}
	printColumns(env, "  ", rows)
	if asked.Source == grants.TypeExchange && r.Revoked > 0 {
		env.Linef("%s %s of the price. The revocation of a buy is final.", c.did("return", "Returned"), operate.Items(rules, r.Repaid))
	}
	if r.Cancelled > 0 {
		env.Linef("%s %s.", c.did("cancel", "Cancelled"), operate.Count(r.Cancelled, "parked event"))
	}
	var rest []string
	note := func(n int64, what string) {
		if n > 0 {
			rest = append(rest, operate.Number(n)+" "+what)
		}
	}
	note(r.Earlier, "revoked before")
	note(r.Refunded, "refunded before")
	note(r.Refused, "refused")
	if rest != nil {
		env.Linef("Nothing to take back: %s.", strings.Join(rest, "; "))
	}
	if !asked.ClosesCampaign() && r.Refunded+r.Refused > 0 {
		env.Linef("%s the revocation all the same, so that only `reinstate --order` can grant the order.", c.did("record", "Recorded"))
	}
}

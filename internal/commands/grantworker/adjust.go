package grantworker

import (
	"context"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/store/admin"
)

type adjustFlags struct {
	UID      string `required:"" name:"uid" placeholder:"ID" help:"The user."`
	Item     int64  `required:"" placeholder:"ID" help:"The item, or a bundle for its contents."`
	Quantity int64  `default:"1" help:"How many."`
	ID       string `required:"" name:"id" placeholder:"TICKET" help:"Your own id for this, such as a ticket's. It happens once for each id and user."`
	correctionFlags
}

type giveCommand struct {
	adjustFlags
	ValidUntil *string `placeholder:"TIME" help:"When the consumables end, such as 2030-03-01T00:00:00+08:00."`
}

func (c giveCommand) Run(ctx context.Context, env *cli.Env) (err error) {
	var a admin.Adjustment
	if c.ValidUntil != nil {
		if a.ValidUntil, err = time.Parse(time.RFC3339, *c.ValidUntil); err != nil || a.ValidUntil.IsZero() {
			return cli.Usagef("--valid-until %q is not a time with its offset, such as 2030-03-01T00:00:00+08:00", *c.ValidUntil)
		}
	}
	return c.run(ctx, env, a)
}

type takeCommand struct{ adjustFlags }

func (c takeCommand) Run(ctx context.Context, env *cli.Env) error {
	return c.run(ctx, env, admin.Adjustment{Takes: true})
}

func (f adjustFlags) run(ctx context.Context, env *cli.Env, a admin.Adjustment) error {
	a.ID, a.UID, a.ItemID, a.Quantity, a.By, a.Preview = f.ID, f.UID, f.Item, f.Quantity, f.operator(f.Reason), !f.Yes
	if err := a.Validate(); err != nil {
		return cli.Usagef("%w", err)
	}
	s, err := database(ctx, env, f.Yes)
	if err != nil {
		return err
	}
	r, err := admin.Adjust(ctx, s, a)
	if err != nil {
		return err
	}
	switch user, items := "user "+grants.Quote(a.UID), operate.Items(s.KnownRules(), r.Items); {
	case f.JSON:
		return env.PrintJSON(r)
	case !r.DoneAt.IsZero():
		env.Linef("No change: this was done for %s under the id %s at %s.", user, grants.Quote(a.ID), operate.Clock(r.DoneAt))
		return nil
	case a.Takes:
		env.Linef("%s %s from %s.", f.did("take", "Took"), items, user)
	case a.ValidUntil.IsZero():
		env.Linef("%s %s to %s.", f.did("give", "Gave"), items, user)
	default:
		env.Linef("%s %s to %s. The consumables end by %s.", f.did("give", "Gave"), items, user, operate.Clock(a.ValidUntil))
	}
	if r.Lacking != nil {
		env.Linef("That is all they have, and %s less than you asked for.", operate.Items(s.KnownRules(), r.Lacking))
	}
	if r.LeftOut != "" {
		env.Linef("Left out: %s.", r.LeftOut)
	}
	if r.Stranger {
		env.Linef("Warning: this user had no name and no items, so the id may be mistyped.")
	}
	f.endPreview(env)
	return nil
}

package grantworker

import (
	"context"
	"errors"
	"fmt"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/files/eventfile"
	"github.com/grantworker/grantworker/internal/files/table"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/store/erase"
)

type eraseCommand struct {
	UID           []string `xor:"subject" name:"uid" sep:"none" placeholder:"ID" help:"A user to erase. May be repeated."`
	File          string   `xor:"subject" placeholder:"FILE" help:"A list of uids or a table with a uid column, or - for standard input."`
	Reason        string   `required:"" placeholder:"TEXT" help:"Why, for the record, such as a ticket's number. It is kept, so say nothing of the person."`
	Yes           bool     `help:"Do it, which cannot be undone. Without this, erase only counts what would go."`
	table.Options `group:"Reading the file"`
	byFlag
	jsonFlag
}

func (c eraseCommand) Validate() error {
	if len(c.UID) == 0 && c.File == "" {
		return errors.New("give --uid ID or --file FILE")
	}
	return c.Options.Validate()
}

func (c eraseCommand) Run(ctx context.Context, env *cli.Env) (err error) {
	r := erase.Request{UIDs: c.UID, By: c.operator(c.Reason), Preview: !c.Yes}
	if c.File != "" {
		if r.UIDs, err = c.read(env); err != nil {
			return err
		}
	}
	if err := r.Validate(); err != nil {
		return cli.Usagef("%w", err)
	}
	s, err := database(ctx, env, c.Yes)
	if err != nil {
		return err
	}
	note := progress(env, "user")
	r.Progress = func(users int) { note(int64(users)) }
	report, err := erase.Users(ctx, s, r)
	if err != nil {
		return err
	} else if c.JSON {
		return env.PrintJSON(report)
	}
	printErasure(env, report)
	return nil
}

// read reads the file as a campaign's list is read, with the same care for headings and mangled ids.
func (c eraseCommand) read(env *cli.Env) (uids []string, err error) {
	f, err := table.Open(c.File, env.Stdin, c.Options)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	set, err := eventfile.ReadUsers(f, eventfile.Campaign{Type: grants.TypeCampaign, Campaign: "erase", Items: grants.Lines{{ItemID: 1, Quantity: 1}}}, false)
	if err != nil {
		return nil, err
	}
	defer set.Close()
	env.Notes(set.Notes)
	for _, p := range set.Problems[:min(len(set.Problems), findingsShown)] {
		env.Notef("%s", set.Describe(p))
	}
	if n := len(set.Problems); n > 0 {
		return nil, fmt.Errorf("%s has %s, so nobody was erased; correct the file", set.Name, operate.Count(int64(n), "faulty "+set.Unit))
	}
	for raw := range set.All() {
		uids = append(uids, raw.Event().UID)
	}
	return uids, nil
}

func printErasure(env *cli.Env, r erase.Report) {
	did := "Erased"
	if r.Preview {
		did = "Would erase"
	}
	env.Linef("%s %s.", did, operate.Count(int64(r.Users), "user"))
	for _, held := range []struct {
		n    int64
		noun string
	}{
		{r.Names, "name"}, {r.Lines, "ledger line"}, {r.Messages, "message"}, {r.Likes, "like"}, {r.Parked, "parked event"},
		{r.Dismissed, "dismissed event"}, {r.Actions, "operator action"}, {r.Mentions, "other mention"},
	} {
		if held.n > 0 {
			env.Linef("  %s", operate.Count(held.n, held.noun))
		}
	}
	if r.Earlier > 0 {
		env.Linef("Erased before: %s.", operate.Number(int64(r.Earlier)))
	}
	if r.Unknown > 0 {
		env.Linef("Unknown here: %s. Check the spelling, since an erased uid can never get anything.", operate.Number(int64(r.Unknown)))
	}
	if r.Preview {
		env.Linef("Nothing was changed. Add --yes to do it, which cannot be undone.")
	}
}

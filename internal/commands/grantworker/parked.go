package grantworker

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/store/report"
)

type parkedCommands struct {
	List    parkedListCommand    `cmd:"" help:"List parked events, oldest first."`
	Show    parkedShowCommand    `cmd:"" help:"Show one parked event, with its payload."`
	Retry   parkedRetryCommand   `cmd:"" help:"Decide parked events again, or replace one with a correction."`
	Discard parkedDiscardCommand `cmd:"" help:"Give up on parked events for good."`
}

// parkedSelection picks the events that match everything given.
type parkedSelection struct {
	IDs      []int64         `arg:"" optional:"" name:"id" help:"Ids, as parked list shows them."`
	Reason   []grants.Reason `placeholder:"REASON" help:"Only these reasons: malformed, conflict, blocked, unknown_type, unknown_item, ambiguous, paused, scheduled, failed, waiting."`
	Type     string          `help:"Only events of this type."`
	Source   string          `placeholder:"NAME" help:"Only this source's events and their refunds and reversals."`
	UID      string          `name:"uid" placeholder:"ID" help:"Only this user's."`
	Order    string          `placeholder:"ID" help:"Only those with this order id, message id or other business id."`
	Campaign string          `placeholder:"NAME" help:"Only this campaign's."`
}

func (p parkedSelection) filter() report.ParkedFilter {
	return report.ParkedFilter{IDs: p.IDs, Reasons: p.Reason, Type: p.Type, Source: p.Source, UID: p.UID, BusinessID: p.Order, Campaign: p.Campaign}
}

func (p parkedSelection) selects() bool {
	return len(p.IDs)+len(p.Reason) > 0 || p.Type+p.Source+p.UID+p.Order+p.Campaign != ""
}

type parkedListCommand struct {
	parkedSelection
	Limit int   `default:"100" help:"The most to list, up to 1000."`
	After int64 `placeholder:"ID" help:"Start after this id, for the next page."`
	jsonFlag
}

func (c parkedListCommand) Validate() error {
	if c.Limit < 1 || c.Limit > report.MaxParkedPage {
		return fmt.Errorf("--limit must be from 1 to %d; --after gives the next page", report.MaxParkedPage)
	}
	return c.filter().Validate()
}

func (c parkedListCommand) Run(ctx context.Context, env *cli.Env) error {
	s, err := database(ctx, env, false)
	if err != nil {
		return err
	}
	page, err := report.ListParked(ctx, s, c.filter(), c.After, c.Limit)
	switch {
	case err != nil:
		return err
	case c.JSON:
		return env.PrintJSON(page)
	case len(page.Events) == 0:
		env.Linef("No parked events found.")
		return nil
	}
	rows := [][]string{{"ID", "PARKED", "REASON", "TYPE", "BUSINESS ID", "USER", "DETAIL"}}
	for _, p := range page.Events {
		rows = append(rows, []string{strconv.FormatInt(p.ID, 10), operate.Clock(p.ParkedAt), string(p.Reason), p.Type,
			cmp.Or(p.BusinessID, "-"), cmp.Or(p.UID, "-"), p.Detail})
	}
	printColumns(env, "", rows)
	if page.Next != 0 {
		env.Linef("There are more; add --after %d for the next page.", page.Next)
	}
	return nil
}

type parkedShowCommand struct {
	ID      int64 `arg:"" help:"An id, as parked list shows it."`
	Payload bool  `help:"Print only the payload, byte for byte, to edit for parked retry."`
	jsonFlag
}

// eventWithPayload gives the payload as text, or in base64 if it is not UTF-8.
type eventWithPayload struct {
	report.ParkedEvent
	Text  *string `json:"payload,omitzero"`
	Bytes []byte  `json:"payload_base64,omitzero"`
}

func (c parkedShowCommand) Run(ctx context.Context, env *cli.Env) error {
	s, err := database(ctx, env, false)
	if err != nil {
		return err
	}
	p, err := report.ParkedByID(ctx, s, c.ID)
	switch {
	case err != nil:
		return err
	case c.JSON && utf8.Valid(p.Payload):
		return env.PrintJSON(eventWithPayload{ParkedEvent: p, Text: new(string(p.Payload))})
	case c.JSON:
		return env.PrintJSON(eventWithPayload{ParkedEvent: p, Bytes: p.Payload})
	case c.Payload && !cli.IsTerminal(env.Stdout):
		_, err := env.Stdout.Write(append(p.Payload, '\n'))
		return err
	case !c.Payload:
		printParked(env, p)
	}
	for line := range strings.Lines(string(p.Payload)) {
		env.Linef("%s", strings.TrimRight(line, "\r\n"))
	}
	return nil
}

func printParked(env *cli.Env, p report.ParkedEvent) {
	rows := [][]string{
		{"Id:", strconv.FormatInt(p.ID, 10)},
		{"Type:", p.Type},
		{"Business id:", cmp.Or(p.BusinessID, "-")},
		{"User:", cmp.Or(p.UID, "-")},
	}
	if !p.ReceivedAt.IsZero() {
		rows = append(rows, []string{"Received:", operate.Clock(p.ReceivedAt)})
	}
	printColumns(env, "", append(rows,
		[]string{"Parked:", operate.Clock(p.ParkedAt)},
		[]string{"Reason:", string(p.Reason) + ": " + p.Detail},
		[]string{"Next:", operate.WayOut(p.Reason)},
		[]string{"Payload:"}))
}

package grantworker

import (
	"context"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/store/report"
)

type campaignCommands struct {
	List campaignListCommand `cmd:"" help:"Count the events of every campaign, the newest first."`
	Show campaignShowCommand `cmd:"" help:"Show how far one campaign has come, or list its recipients."`
}

type campaignListCommand struct{ jsonFlag }

func (c campaignListCommand) Run(ctx context.Context, env *cli.Env) error {
	found, err := readCampaigns(ctx, env, "")
	switch {
	case err != nil:
		return err
	case c.JSON:
		return env.PrintJSON(found)
	case len(found.Campaigns) == 0:
		env.Linef("Campaigns: none")
		return nil
	}
	rows := [][]string{append([]string{"campaign", "began"}, countNames...)}
	for _, campaign := range found.Campaigns {
		row := []string{campaign.Name, "not yet"}
		if !campaign.FirstSettled.IsZero() {
			row[1] = operate.Clock(campaign.FirstSettled)
		}
		if !campaign.ClosedAt.IsZero() {
			row[0] += " (closed)"
		}
		rows = append(rows, append(row, countsOf(campaign)...))
	}
	printNumbers(env, len(countNames), rows)
	return nil
}

var countNames = []string{"sent", "waiting", "scheduled", "parked", "granted", "refused", "revoked"}

func countsOf(c report.Campaign) (cells []string) {
	for _, n := range []int64{c.Sent, c.Waiting, c.Scheduled, c.Parked, c.Granted, c.Refused, c.Revoked} {
		cells = append(cells, operate.Number(n))
	}
	return cells
}

type campaignShowCommand struct {
	Name string `arg:"" help:"The campaign's name."`
	CSV  bool   `xor:"format" help:"Print the recipients as CSV."`
	JSON bool   `xor:"format" help:"Print the counts as JSON."`
}

func (c campaignShowCommand) Validate() error { return grants.CheckName("the campaign's name", c.Name) }

func (c campaignShowCommand) Run(ctx context.Context, env *cli.Env) error {
	if c.CSV {
		s, err := database(ctx, env, false)
		if err != nil {
			return err
		}
		return operate.WriteRecipients(ctx, env.Stdout, s, c.Name)
	}
	found, err := readCampaigns(ctx, env, c.Name)
	if err != nil {
		return err
	}
	campaign := found.Campaigns[0]
	if c.JSON {
		return env.PrintJSON(struct {
			report.Campaign
			StreamProblem string `json:"stream_problem,omitempty"`
		}{campaign, found.StreamProblem})
	}
	env.Linef("Campaign %s:", campaign.Name)
	var rows [][]string
	for i, count := range countsOf(campaign) {
		rows = append(rows, []string{"  " + countNames[i], count})
	}
	printNumbers(env, 1, rows)
	tell := func(what string, at time.Time) {
		if !at.IsZero() {
			env.Linef("%s: %s", what, operate.Clock(at))
		}
	}
	tell("First settled", campaign.FirstSettled)
	tell("Last settled", campaign.LastSettled)
	tell("Next due", campaign.NextDue)
	tell("Revoked and closed", campaign.ClosedAt)
	if campaign.Parked > 0 {
		env.Linef("See why events are parked with `grantworker parked list --campaign %s`.", campaign.Name)
	}
	return nil
}

func readCampaigns(ctx context.Context, env *cli.Env, only string) (found operate.Campaigns, err error) {
	s, settings, err := databaseAndSettings(ctx, env, false)
	if err != nil {
		return found, err
	}
	js, natsErr := boundJetStream(ctx, env, s, settings)
	found, err = operate.ReadCampaigns(ctx, s, js, settings.Namespace, only)
	if natsErr != nil {
		found.StreamProblem = natsErr.Error()
	}
	if found.StreamProblem != "" {
		env.Notef("Warning: events that wait in the stream may be missing from the counts: %s.", found.StreamProblem)
	}
	return found, err
}

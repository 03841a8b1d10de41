package grantworker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/grantworker/grantworker/consumer/binding"
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/config"
	"github.com/grantworker/grantworker/internal/operate"
)

type statusCommand struct{ jsonFlag }

func (c statusCommand) Run(ctx context.Context, env *cli.Env) error {
	s, settings, err := databaseAndSettings(ctx, env, false)
	if err != nil {
		return err
	}
	js, natsErr := optionalJetStream(env, settings)
	status, err := operate.ReadStatus(ctx, s, js, settings.Namespace, redisAway(ctx, settings))
	if err != nil {
		return err
	}
	if status.Stream != nil {
		natsErr = pairOf(s, js, settings).Check(ctx)
	}
	if natsErr != nil {
		// Another database's stream says nothing about this one.
		status.Stream, status.Replay, status.Results = nil, nil, nil
		status.StreamProblem, status.StreamFailed, status.StreamMismatch = natsErr.Error(), true, errors.Is(natsErr, binding.ErrMismatch)
		status.Problems = operate.Diagnose(status)
	}
	return env.Conclude(c.JSON, status, func() {
		for _, problem := range status.Problems {
			env.Linef("Problem: %s.", problem.Text)
		}
		printStream(env, status)
		printOverview(env, status)
	}, len(status.Problems) > 0)
}

// redisAway reports whether Redis is set but does not answer. Refusing the ping for lack of permission is an answer.
func redisAway(ctx context.Context, settings *config.Config) bool {
	server := settings.Redis()
	if server == nil {
		return false
	}
	defer server.Close()
	ctx, cancel := context.WithTimeout(ctx, max(settings.RedisTimeout, 2*time.Second))
	defer cancel()
	err := server.Ping(ctx).Err()
	return err != nil && !redis.HasErrorPrefix(err, "NOPERM")
}

func printStream(env *cli.Env, status operate.Status) {
	stream := status.Stream
	if stream == nil {
		env.Linef("Lanes: unknown (%s)", status.StreamProblem)
		return
	}
	var rows [][]string
	for _, lane := range stream.Lanes {
		row := []string{string(lane.Lane), lane.Waiting(), oldest(status.At, lane.Oldest)}
		if lane.NoConsumer {
			row = append(row, "no worker has created its consumer")
		}
		rows = append(rows, row)
	}
	printSection(env, "Lanes", rows)
	printSize(env, stream.Size, "")
	if results := status.Results; results != nil && results.DropsUnread {
		printSize(env, results.Size, "; its own limits drop results, read or not")
	} else if results != nil {
		printSize(env, results.Size, "")
	}
	reach := "Replay: reaches back to " + operate.Clock(status.Replay.ReachesTo)
	if short := time.Duration(status.Replay.ShortSeconds) * time.Second; short > 0 {
		reach += fmt.Sprintf(", which is %s short of the window", short)
	}
	env.Linef("%s", reach)
}

func printSize(env *cli.Env, stream operate.Size, note string) {
	size := fmt.Sprintf("%.1f MiB", float64(stream.Bytes)/(1<<20))
	if stream.MaxBytes > 0 {
		size += fmt.Sprintf(", %.0f%% full", 100*stream.Fill)
	}
	env.Linef("Stream %s: %s%s", stream.Name, size, note)
}

func printOverview(env *cli.Env, status operate.Status) {
	if status.CatalogVersion == 0 {
		env.Linef("Catalog: none, so nothing is settled; run `grantworker catalog apply FILE`")
	} else {
		env.Linef("Catalog: version %d", status.CatalogVersion)
	}
	var parked, pauses, stock [][]string
	for _, p := range status.Parked {
		row := []string{string(p.Reason), operate.Count(p.Events, "event"), oldest(status.At, p.Oldest)}
		switch {
		case operate.WaitsFor(p.Reason) == operate.Person:
			row = append(row, "needs a person")
		case p.Reason == grants.Early:
			row = append(row, "needs an order or a refund that has not come")
		case !p.NextDue.IsZero():
			row = append(row, "next due "+operate.Clock(p.NextDue))
		}
		parked = append(parked, row)
	}
	for _, p := range status.Pauses {
		pauses = append(pauses, []string{p.String(), "since " + operate.Clock(p.Since), "by " + p.By, p.ItemName, p.Reason})
	}
	for _, s := range status.Stock {
		stock = append(stock, []string{fmt.Sprintf("item %d", s.ItemID), operate.Number(s.Left) + " of " + operate.Number(s.Stock) + " left", s.Name})
	}
	printSection(env, "Parked", parked)
	printSection(env, "Pauses", pauses)
	printSection(env, "Stock", stock)
	if outbox := status.Outbox; outbox.Results == 0 {
		env.Linef("Outbox: empty")
	} else {
		env.Linef("Outbox: %s waiting, %s", operate.Count(outbox.Results, "result"), oldest(status.At, outbox.Oldest))
	}
}

func oldest(now, since time.Time) string {
	if since.IsZero() {
		return ""
	}
	return "oldest " + max(now.Sub(since), 0).Round(time.Second).String()
}

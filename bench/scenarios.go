package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
)

// A contender is grantworker, or one of the programs in ./peer.
type contender struct {
	name, title string
	share       int  // a slow one drains only this fraction of the backlog, unless -full
	push        bool // it wants a push consumer
}

var (
	grantworker = &contender{name: "grantworker", title: "grantworker", share: 1}
	bentoSQL    = &contender{name: "bento-sql", title: "Bento, hand-written SQL", share: 1, push: true}
	bentoInsert = &contender{name: "bento-insert", title: "Bento, sql_insert", share: 1, push: true}
	watermill   = &contender{name: "watermill", title: "Watermill", share: 3}
	baseline    = &contender{name: "baseline", title: "Per-message baseline", share: 10}
	itemLock    = &contender{name: "item-lock", title: "One lock per item", share: 50}

	contenders = []*contender{grantworker, bentoSQL, bentoInsert, watermill, baseline, itemLock}
)

// A trial is one contender doing one kind of work.
type trial struct {
	name    string
	who     *contender
	measure func(context.Context, *rig) (sample, error)
}

func (t *trial) String() string { return t.name + " (" + t.who.name + ")" }

// A target is one line of the verdict: a trial's figure, or its ratio to another's.
type target struct {
	scenario    string
	of, against *trial
	floor, goal float64 // no floor: the figure is shown for comparison only
	memory      bool    // the figure is the peak memory
}

var (
	standardWork = drain{work: purchases}.measure
	largeWork    = drain{work: uuidPurchases, large: true}.measure
	bothLanes    = drain{work: registrations, beside: func(_ *rig, n int) *workload { return campaign(n) }}.measure

	standard = &trial{"standard", grantworker, standardWork}
	bulk     = &trial{"bulk", grantworker, drain{work: bulkPurchases}.measure}
	flash    = &trial{"flash sale", grantworker, drain{work: flashSale}.measure}
	sendCSV  = &trial{"send CSV", grantworker, send("orders.csv")}
	sendJSON = &trial{"send JSON Lines", grantworker, send("orders.jsonl")}
)

var targets = []target{
	{scenario: "standard", of: standard, against: &trial{"standard", bentoSQL, standardWork}, floor: 1.25, goal: 2},
	{scenario: "standard", of: standard, against: &trial{"standard", bentoInsert, standardWork}, floor: 1.8, goal: 3},
	{scenario: "standard", of: standard, against: &trial{"standard", watermill, standardWork}, floor: 7, goal: 12},
	{scenario: "standard", of: standard, against: &trial{"standard", baseline, standardWork}, floor: 15, goal: 30},
	againstStandard("bulk", bulk, 1.35, 2),
	againstStandard("replay", &trial{"replay", grantworker, drain{work: purchases, replay: true}.measure}, 1.6, 3),
	againstStandard("flash", flash, 0.9, 1),
	{scenario: "flash", of: flash, against: &trial{"unlimited item", grantworker, drain{work: unlimitedSale}.measure}},
	{scenario: "flash", of: flash, against: &trial{"flash sale", itemLock, drain{work: flashSale}.measure}},
	againstStandard("registrations", &trial{"registrations", grantworker, drain{work: registrations}.measure}, 0.6, 1),
	againstStandard("likes", &trial{"likes", grantworker, drain{work: likes(0)}.measure}, 0.6, 1),
	againstStandard("hot-likes", &trial{"hot likes", grantworker, drain{work: likes(0.5)}.measure}, 0.6, 1),
	againstStandard("replicas", &trial{"three replicas", grantworker, drain{work: purchases, extraReplicas: 2}.measure}, 0.8, 1),
	againstStandard("redis-dead", &trial{"Redis dead", grantworker, drain{work: purchases, redisSignal: syscall.SIGKILL}.measure}, 0.8, 1),
	againstStandard("redis-hung", &trial{"Redis hung", grantworker, drain{work: purchases, redisSignal: syscall.SIGSTOP}.measure}, 0.8, 1),
	{scenario: "large", of: &trial{"UUIDs, large table", grantworker, largeWork}, against: &trial{"UUIDs, large table", bentoSQL, largeWork}, floor: 1, goal: 2},
	{scenario: "latency", of: &trial{"1,000/s", grantworker, steadyLatency(1000)}, floor: 5, goal: 2},
	{scenario: "latency", of: &trial{"20,000/s", grantworker, steadyLatency(20_000)}, floor: 25, goal: 10},
	{scenario: "campaign", of: &trial{"1,000/s in a campaign", grantworker, campaignLatency}, floor: 100, goal: 25},
	{scenario: "memory", of: standard, memory: true, floor: 150, goal: 64},
	{scenario: "memory", of: bulk, memory: true, floor: 150, goal: 64},
	{scenario: "memory", of: &trial{"both lanes", grantworker, bothLanes}, memory: true, floor: 150, goal: 64},
	againstStandard("send", sendCSV, 2, 4),
	againstStandard("send", sendJSON, 2, 4),
	{scenario: "send", of: sendCSV, memory: true, floor: 300, goal: 300},
	{scenario: "send", of: sendJSON, memory: true, floor: 300, goal: 300},
	againstStandard("dry-run", &trial{"send --dry-run", grantworker, dryRun}, 1, 2),
	againstStandard("reconcile", &trial{"reconcile", grantworker, reconcile}, 1, 2),
	againstStandard("import", &trial{"import", grantworker, importBackpack}, 1, 2),
	{scenario: "read", of: &trial{"cached backpack", grantworker, readBackpacks}, against: &trial{"/healthz", grantworker, readHealth}, floor: 0.35, goal: 0.6},
	largeAgainstSmall("spend", spend),
	largeAgainstSmall("explain", explain),
	{scenario: "breadth", of: &trial{"breadth", grantworker, breadth}},
}

func againstStandard(scenario string, t *trial, floor, goal float64) target {
	return target{scenario: scenario, of: t, against: standard, floor: floor, goal: goal}
}

func largeAgainstSmall(name string, measure func(ctx context.Context, r *rig, grants int) (sample, error)) target {
	large := func(ctx context.Context, r *rig) (sample, error) { return measure(ctx, r, r.large) }
	small := func(ctx context.Context, r *rig) (sample, error) { return measure(ctx, r, smallTable) }
	return target{
		scenario: name, floor: 0.7, goal: 1,
		of: &trial{name + ", large table", grantworker, large}, against: &trial{name + ", small table", grantworker, small},
	}
}

// choose returns the targets of the listed scenarios, and the trials, each
// once, that the listed contenders have in them.
func choose(scenarioList, contenderList string) (chosen []target, trials []*trial, err error) {
	scenarios, err := pick("scenario", scenarioList, scenarioNames())
	if err != nil {
		return nil, nil, err
	}
	names, err := pick("contender", contenderList, contenderNames())
	if err != nil {
		return nil, nil, err
	}
	for _, target := range targets {
		if !slices.Contains(scenarios, target.scenario) {
			continue
		}
		chosen = append(chosen, target)
		for _, t := range []*trial{target.of, target.against} {
			if t != nil && slices.Contains(names, t.who.name) && !slices.Contains(trials, t) {
				trials = append(trials, t)
			}
		}
	}
	if len(trials) == 0 {
		return nil, nil, fmt.Errorf("%s takes no part in %s", contenderList, scenarioList)
	}
	return chosen, trials, nil
}

func pick(kind, list string, known []string) ([]string, error) {
	if list == "all" {
		return known, nil
	}
	names := strings.Split(list, ",")
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("no %s is called %q; there are %s", kind, name, strings.Join(known, ", "))
		}
	}
	return names, nil
}

func scenarioNames() (names []string) {
	for _, t := range targets {
		names = append(names, t.scenario)
	}
	return slices.Compact(names)
}

func contenderNames() (names []string) {
	for _, c := range contenders {
		names = append(names, c.name)
	}
	return names
}

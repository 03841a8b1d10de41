package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
)

// A contender is a build of grantworker, or one of the programs in ./peer.
type contender struct {
	name, title string
	share       int  // a slow one drains only this fraction of the backlog, unless -full
	push        bool // it wants a push consumer
}

var (
	grantworker = &contender{name: "grantworker", title: "grantworker", share: 1}
	bentoSQL    = &contender{name: "bento-sql", title: "Bento, hand-written SQL", share: 1, push: true}
	bentoInsert = &contender{name: "bento-insert", title: "Bento, sql_insert", share: 1, push: true}
	baseline    = &contender{name: "baseline", title: "Per-message baseline", share: 10}
	itemLock    = &contender{name: "item-lock", title: "One lock per item", share: 50}
	wallet      = &contender{name: "wallet", title: "Hand-written wallet"}
	earlier     = &contender{name: "earlier", title: "Earlier build"}

	contenders = []*contender{grantworker, bentoSQL, bentoInsert, baseline, itemLock, wallet, earlier}
)

// A measurer does one run on a new rig.
type measurer func(context.Context, *rig) (sample, error)

// A trial is one contender doing one kind of work.
type trial struct {
	name    string
	who     *contender
	measure measurer
}

func (t *trial) String() string { return t.name + " (" + t.who.name + ")" }

// A target is one line of the verdict: a trial's figure, or its ratio to another's.
type target struct {
	scenario    string
	of, against *trial
	floor, goal float64 // no floor: the figure is shown for comparison only
	times       bool    // the ratio is one of times, so lower is better
	amount      *amount // the figure is this, and not the trial's value
}

var (
	standardWork = drain{work: purchases}.measure
	largeWork    = drain{work: uuidPurchases, large: true}.measure
	clusterWork  = drain{work: purchases, cluster: true}.measure
	bothLanes    = drain{work: registrations, beside: func(_ *rig, n int) *workload { return campaign(n) }}.measure

	spendWork   = spending{connections: spendConnections, user: anySpender}.measure
	oneUserWork = spending{connections: usualConnections, user: oneSpender}.measure
	loneSpend   = spending{connections: 1, user: anySpender}.measure

	standard   = &trial{"standard", grantworker, standardWork}
	bulk       = &trial{"bulk", grantworker, drain{work: bulkPurchases}.measure}
	flash      = &trial{"flash sale", grantworker, drain{work: flashSale}.measure}
	spend      = &trial{"spend", grantworker, spendWork}
	ending     = &trial{"rows end together", grantworker, massEnding(true)}
	unending   = &trial{"the same rows stay", grantworker, massEnding(false)}
	sendCSV    = &trial{"send CSV", grantworker, send("orders.csv")}
	sendJSON   = &trial{"send JSON Lines", grantworker, send("orders.jsonl")}
	importCSV  = &trial{"import", grantworker, importBackpack}
	uuidBytes  = &trial{"purchase, UUID", grantworker, purchaseBytes(orderUUID)}
	shortBytes = &trial{"purchase, short id", grantworker, purchaseBytes(orderID)}
)

var targets = []target{
	{scenario: "standard", of: standard, against: &trial{"standard", bentoSQL, standardWork}, floor: 1.4, goal: 2},
	{scenario: "standard", of: standard, against: &trial{"standard", bentoInsert, standardWork}, floor: 1.8, goal: 3},
	{scenario: "standard", of: standard, against: &trial{"standard", baseline, standardWork}, floor: 15, goal: 30},
	againstStandard("bulk", bulk, 1.35, 2),
	againstStandard("replay", &trial{"replay", grantworker, drain{work: purchases, replay: true}.measure}, 1.6, 3),
	againstStandard("erasures", &trial{"after 100,000 erasures", grantworker, drain{work: purchases, erasures: 100_000}.measure}, 0.95, 1),
	againstStandard("flash", flash, 0.9, 1),
	{scenario: "flash", of: flash, against: &trial{"unlimited item", grantworker, drain{work: unlimitedSale}.measure}},
	{scenario: "flash", of: flash, against: &trial{"flash sale", itemLock, drain{work: flashSale}.measure}},
	againstStandard("registrations", &trial{"registrations", grantworker, drain{work: registrations}.measure}, 0.7, 1),
	againstStandard("likes", &trial{"likes", grantworker, drain{work: likes(0)}.measure}, 0.7, 1),
	againstStandard("hot-likes", &trial{"hot likes", grantworker, drain{work: likes(0.5)}.measure}, 0.7, 1),
	againstStandard("replicas", &trial{"three replicas", grantworker, drain{work: purchases, extraReplicas: 2}.measure}, 0.8, 1),
	againstStandard("replicas", &trial{"three replicas, no Redis", grantworker, drain{work: purchases, extraReplicas: 2, withoutRedis: true}.measure}, 0, 0),
	againstStandard("redis-dead", &trial{"Redis dead", grantworker, drain{work: purchases, redisSignal: syscall.SIGKILL}.measure}, 0.8, 1),
	againstStandard("redis-hung", &trial{"Redis hung", grantworker, drain{work: purchases, redisSignal: syscall.SIGSTOP}.measure}, 0.8, 1),
	againstStandard("expiring", &trial{"items that expire", grantworker, drain{work: lastingPurchases}.measure}, 0.9, 1),
	againstStandard("refunds", &trial{"whole refunds", grantworker, drain{work: wholeRefunds}.measure}, 0.5, 1),
	againstStandard("refunds", &trial{"whole refunds, bulk lane", grantworker, drain{work: fromFile(wholeRefunds)}.measure}, 0.5, 1),
	againstStandard("partial-refunds", &trial{"partial refunds", grantworker, drain{work: partialRefunds}.measure}, 0.5, 1),
	againstStandard("partial-refunds", &trial{"partial refunds, bulk lane", grantworker, drain{work: fromFile(partialRefunds)}.measure}, 0.5, 1),
	againstStandard("spent-refunds", &trial{"partial refunds, partly spent", grantworker, drain{work: spentRefunds}.measure}, 0.5, 1),
	{scenario: "ending", of: ending, against: unending},
	{scenario: "ending", of: ending, amount: slowest},
	{scenario: "ending", of: unending, amount: slowest},
	{scenario: "large", of: &trial{"UUIDs, large table", grantworker, largeWork}, against: &trial{"UUIDs, large table", bentoSQL, largeWork}, floor: 1.1, goal: 2},
	{scenario: "cluster", of: &trial{"three NATS servers", grantworker, clusterWork}, against: &trial{"three NATS servers", bentoSQL, clusterWork}, floor: 1.2, goal: 2},
	{scenario: "spend", of: spend, against: &trial{"spend", wallet, spendWork}, floor: 1.5, goal: 2.5},
	{scenario: "buy", of: &trial{"buy", grantworker, buying}, against: spend, floor: 0.7, goal: 1},
	{scenario: "one-user", of: &trial{"spend, one user", grantworker, oneUserWork}, against: &trial{"spend, one user", wallet, oneUserWork}, floor: 2, goal: 5},
	{scenario: "lone", of: &trial{"lone spend", grantworker, loneSpend}, against: &trial{"lone spend", earlier, loneSpend}, times: true, floor: 1.2, goal: 0.7},
	veteranAgainstNew("spend", func(user chooser) measurer { return spending{connections: 1, user: user, withVeteran: true}.measure }),
	veteranAgainstNew("uncached read", readUncached),
	{scenario: "bytes", of: uuidBytes, floor: 340, goal: 280},
	{scenario: "bytes", of: uuidBytes, amount: eventStream},
	{scenario: "bytes", of: uuidBytes, amount: resultStream},
	{scenario: "bytes", of: shortBytes},
	{scenario: "bytes", of: shortBytes, amount: eventStream},
	{scenario: "bytes", of: shortBytes, amount: resultStream},
	{scenario: "bytes", of: &trial{"spend, UUID", grantworker, spendBytes}, floor: 340, goal: 280},
	{scenario: "latency", of: &trial{"1,000/s", grantworker, steadyLatency(1000)}, floor: 5, goal: 2},
	{scenario: "latency", of: &trial{"20,000/s", grantworker, steadyLatency(20_000)}, floor: 20, goal: 10},
	{scenario: "campaign", of: &trial{"1,000/s in a campaign", grantworker, campaignLatency}, floor: 60, goal: 25},
	{scenario: "memory", of: standard, amount: memory, floor: 200, goal: 64},
	{scenario: "memory", of: bulk, amount: memory, floor: 200, goal: 64},
	{scenario: "memory", of: &trial{"both lanes", grantworker, bothLanes}, amount: memory, floor: 200, goal: 64},
	{scenario: "memory", of: &trial{"both lanes, 100 lines to an order", grantworker, drain{work: chests, beside: longOrders}.measure}, amount: memory, floor: 200, goal: 64},
	againstStandard("send", sendCSV, 4, 6),
	againstStandard("send", sendJSON, 4, 6),
	{scenario: "send", of: sendCSV, amount: memory, floor: 300, goal: 300},
	{scenario: "send", of: sendJSON, amount: memory, floor: 300, goal: 300},
	againstStandard("dry-run", &trial{"send --dry-run", grantworker, dryRun}, 1.6, 3),
	againstStandard("reconcile", &trial{"reconcile", grantworker, reconcile}, 1.6, 3),
	againstStandard("import", importCSV, 1, 2),
	{scenario: "import", of: importCSV, amount: memory, floor: 300, goal: 300},
	{scenario: "read", of: &trial{"cached backpack", grantworker, readCached}, against: &trial{"/healthz", grantworker, readHealth}, floor: 0.4, goal: 0.6},
	largeAgainstSmall("large-spend", spendPreloaded),
	largeAgainstSmall("explain", explain),
	{scenario: "breadth", of: &trial{"breadth", grantworker, breadth}},
}

func againstStandard(scenario string, t *trial, floor, goal float64) target {
	return target{scenario: scenario, of: t, against: standard, floor: floor, goal: goal}
}

func veteranAgainstNew(name string, measure func(chooser) measurer) target {
	return target{
		scenario: "long-lived", times: true, floor: 3, goal: 1.5,
		of: &trial{name + ", long-lived user", grantworker, measure(theVeteran)}, against: &trial{name + ", new user", grantworker, measure(anySpender)},
	}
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
func choose(o options) (chosen []target, trials []*trial, err error) {
	scenarios, err := pick("scenario", o.only, scenarioNames())
	if err != nil {
		return nil, nil, err
	}
	names, err := pick("contender", o.contenders, contenderNames())
	if err != nil {
		return nil, nil, err
	}
	if o.earlier == "" {
		if o.contenders != "all" && slices.Contains(names, earlier.name) {
			return nil, nil, errors.New("the contender earlier needs -earlier, to say where its binaries are")
		}
		names = slices.DeleteFunc(names, func(name string) bool { return name == earlier.name })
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
		return nil, nil, fmt.Errorf("%s takes no part in %s", o.contenders, o.only)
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

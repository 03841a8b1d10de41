package drill

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// fault is one strike.
type fault struct {
	*kind
	// choice picks the worker, the node or the lane.
	choice int
	// pause comes before it. length is its measure of time, at most a second.
	pause, length time.Duration
	// timed means that it strikes a calm fleet alone, and recovery is measured.
	timed bool
}

// round has the faults for each target, which strike in turn. The targets are
// struck side by side.
type round [targets][]fault

// estimate is about how long the round takes, for pacing the events.
func (r *round) estimate() (longest time.Duration) {
	for _, track := range r {
		var sum time.Duration
		for _, f := range track {
			sum += f.pause + time.Duration(f.seconds*float64(time.Second))
			if f.timed && f.timing == takeover {
				sum += 10 * time.Second
			} else if f.timed {
				sum += 3 * time.Second
			}
		}
		longest = max(longest, sum)
	}
	return longest
}

// plan deals exactly opts.Faults faults into rounds. With 40 or more, every kind
// is among them, and those whose recovery has a target also strike alone.
func plan(opts Options) ([]round, error) {
	for _, name := range opts.Only {
		if !slices.Contains(Kinds(), name) {
			return nil, fmt.Errorf("there is no fault named %q; the kinds are %s", name, strings.Join(Kinds(), ", "))
		}
	}
	random := rand.New(rand.NewPCG(opts.Seed, 2))
	between := func(low, high time.Duration) time.Duration {
		return low + time.Duration(random.Int64N(int64(high-low)))
	}
	deal := func(k *kind, timed bool) fault {
		return fault{k, random.IntN(1 << 20), between(0, 1250*time.Millisecond), between(200*time.Millisecond, time.Second), timed}
	}
	var all, quick []*kind
	for i := range kinds {
		if k := &kinds[i]; len(opts.Only) == 0 || slices.Contains(opts.Only, k.name) {
			if all = append(all, k); !k.slow {
				quick = append(quick, k)
			}
		}
	}
	if len(quick) == 0 {
		quick = all
	}
	random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })

	if opts.Alone {
		rounds := make([]round, opts.Faults)
		for i := range rounds {
			k := all[i%len(all)]
			rounds[i] = single(deal(k, k.timing != untimed))
		}
		return rounds, nil
	}

	// Each hundred faults have one timed strike of each kind, and one of each kind in a storm.
	var alone, together []fault
	for range (opts.Faults + 60) / 100 {
		for _, k := range all {
			if k.timing != untimed {
				alone = append(alone, deal(k, true))
			}
		}
	}
	for i := range opts.Faults - len(alone) {
		if i < len(all)*max(1, opts.Faults/100) {
			together = append(together, deal(all[i%len(all)], false))
		} else {
			together = append(together, deal(quick[random.IntN(len(quick))], false))
		}
	}
	random.Shuffle(len(together), func(i, j int) { together[i], together[j] = together[j], together[i] })
	// A new consumer replays the stream, which would make good whatever an earlier fault had lost.
	slices.SortStableFunc(together, func(a, b fault) int { return rank(a) - rank(b) })
	return arrange(together, alone), nil
}

func single(f fault) (r round) {
	r[f.target] = []fault{f}
	return r
}

func rank(f fault) int {
	if f.name == consumerDeleted {
		return 0
	}
	return 1
}

// arrange makes storms of the faults that may overlap, with the others between them.
func arrange(together, alone []fault) (rounds []round) {
	const stormSize = 64
	for storms := (len(together) + stormSize - 1) / stormSize; storms > 0; storms-- {
		var storm round
		size, between := len(together)/storms, len(alone)/storms
		for _, f := range together[:size] {
			storm[f.target] = append(storm[f.target], f)
		}
		rounds = append(rounds, storm)
		for _, f := range alone[:between] {
			rounds = append(rounds, single(f))
		}
		together, alone = together[size:], alone[between:]
	}
	return rounds
}

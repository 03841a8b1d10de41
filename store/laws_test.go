package store_test

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/grantworker/grantworker/store"
)

// These properties need no model.

// deliver plays events in any order, some of them twice, on any replica and in any batches.
func (p *player) deliver(t *rapid.T, replicas []*store.Store, events []string) {
	events = slices.Concat(events, rapid.SliceOfN(rapid.SampledFrom(events), 0, 4).Draw(t, "again"))
	events = rapid.Permutation(events).Draw(t, "order")
	p.together = true
	for batch := range slices.Chunk(events, rapid.IntRange(1, len(events)).Draw(t, "batch")) {
		p.replica = replicas[rapid.IntRange(0, 1).Draw(t, "replica")]
		p.play(strings.Join(batch, " => any; ") + " => any; release => any")
	}
}

// The user's pass is running already, so its end shows exactly what is paid for, however much time has passed.
func TestOneOrdersEventsGiveTheSameBackpackInAnyOrder(t *testing.T) {
	s := newStage(t)
	replicas := []*store.Store{s.Store, s.ReplicaWithRedis()}
	checkSeeded(t, "15", func(t *rapid.T) {
		ordered := map[string]int{"gem": 4, "pack": 2, "vip": 3}
		events, kept := []string{"order A gem:4 pack:2 vip:3"}, map[string]int{"gem": 4, "pack": 2, "vip": 3}
		for n := range rapid.IntRange(1, 4).Draw(t, "refunds") {
			id, part, covered := fmt.Sprint("#", n), "", ordered
			if item := oneOf(t, "item", "vip", "", "pack", "gem"); item != "" {
				covered = map[string]int{item: rapid.IntRange(1, 3).Draw(t, "units")}
				part = fmt.Sprint(item, ":", covered[item])
			} else if n == 0 {
				id = ""
			}
			if events = append(events, "refund A "+id+" "+part); rapid.Bool().Draw(t, "reversed") {
				events, covered = append(events, "reverse A "+id), nil
			}
			for item, units := range covered {
				kept[item] = max(kept[item]-units, 0)
			}
		}
		p := s.begin(t)
		p.play("order Z gem vip potion; at 9d")
		p.deliver(t, replicas, events)
		p.play(fmt.Sprintf("has gem:%d vip@%dd potion:%d", 1+kept["gem"]+500*kept["pack"], 30+30*kept["vip"], 1+kept["pack"]))
		require.Empty(t, s.Audit())
	})
}

// purse keeps a user's accounts in gems from what the store has answered.
type purse struct {
	// refunded has the gems of each refund that stands, by order.
	refunded map[string]map[string]int
	// spent is net of what was repaid, and short is all that refunds could not get.
	spent, short int
	// told is what the answers and the results add up to.
	told int
}

const gemsAnOrder = 30

func (u *purse) paid() (gems int) {
	for _, refunds := range u.refunded {
		kept := gemsAnOrder
		for _, units := range refunds {
			kept -= units
		}
		gems += max(kept, 0)
	}
	return gems
}

// gemsAfter is the number of gems that follows a word.
func gemsAfter(word, text string) int {
	gems := 0
	if found := regexp.MustCompile(word + ` ?gem:(\d+)`).FindStringSubmatch(text); found != nil {
		gems, _ = strconv.Atoi(found[1])
	}
	return gems
}

func (u *purse) note(s step, got string) {
	u.spent += gemsAfter("for", got) - gemsAfter("repaid", got)
	u.short += gemsAfter("short", got)
	outcome, _, _ := strings.Cut(got, " ")
	u.told += gemsAfter("^(?:granted|reinstated)", got) - gemsAfter("^(?:partly_)?revoked", got)
	switch {
	case s.verb == "order" && outcome == "granted":
		u.refunded[s.id] = map[string]int{}
	case s.verb == "spend" && outcome == "done":
		u.spent += int(s.items.Of(1))
	case s.verb == "refund" && strings.HasSuffix(outcome, "revoked"):
		u.refunded[s.id][s.refundID] = cmp.Or(int(s.items.Of(1)), gemsAnOrder)
	case outcome == "reinstated":
		delete(u.refunded[s.id], s.refundID)
	}
}

// A shortfall is no debt, so a user may be ahead by what refunds have reported as short, and by no more.
func TestNoUnitsComeFromNothingAndAReplayChangesNothing(t *testing.T) {
	s := newStage(t)
	replicas := []*store.Store{s.Store, s.ReplicaWithRedis()}
	checkSeeded(t, "10", func(t *rapid.T) {
		p, u := s.begin(t), purse{refunded: map[string]map[string]int{}}
		var stream, orders, refunds, buys []string
		play := func(text string) {
			t.Log(text)
			p.replica = replicas[rapid.IntRange(0, 1).Draw(t, "replica")]
			got, step := p.play(text + " => any")[0], parseStep(text)
			if u.note(step, got); step.verb == "buy" && strings.HasPrefix(got, "done") {
				buys = append(buys, "g:"+step.id)
			} else if step.verb == "order" || step.verb == "refund" || step.verb == "reverse" {
				stream = append(stream, text)
			}
			held := gemsAfter("^", p.backpack("1"))
			require.Equal(t, u.told-u.spent, held)
			require.LessOrEqual(t, held, u.paid())
			require.LessOrEqual(t, held, u.paid()-u.spent+u.short)
			require.GreaterOrEqual(t, held, u.paid()-u.spent)
		}
		for n := range 30 {
			switch kind := oneOf(t, "step", "spend", "refund", "reverse", "buy", "revoke", "refund", "reverse", "order"); {
			case n < 3 || kind == "order":
				orders = append(orders, fmt.Sprint("O", n))
				play(fmt.Sprint("order O", n, " gem:", gemsAnOrder))
			case kind == "reverse" && refunds != nil:
				play("reverse " + oneOf(t, "refund", refunds...))
			case kind == "revoke" && buys != nil:
				play("revoke " + oneOf(t, "buy", buys...) + " source=exchange")
			case kind == "buy":
				play(fmt.Sprint("buy k", n, oneOf(t, "ware", " relic", " crate", " potion")))
			case kind == "spend":
				play("spend " + oneOf(t, "units", "gem:25", "gem:7", "relic", "potion"))
			default:
				refunds = append(refunds, fmt.Sprint(oneOf(t, "order", orders...), " #", n))
				play("refund " + refunds[len(refunds)-1] + oneOf(t, "part", "", " gem:11", " gem:20"))
			}
		}
		const everything = `select l::text from grantworker.ledger l union all select p::text from grantworker.parked_events p order by 1`
		before := s.Rows(everything)
		p.deliver(t, replicas, stream)
		require.Equal(t, before, s.Rows(everything))
		require.Empty(t, s.Audit())
	})
}

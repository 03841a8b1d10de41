package main

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
)

const (
	spenders, grantsPerSpender = 20_000, 3
	// No run uses up a grant of this size, even if it spends for one user alone.
	gemsPerGrant = 1_000_000

	spendConnections = 256

	// Half of the veteran's past entries are used-up grants, and half the spends that used them.
	veteran                  = firstUID - 1
	pastEntries, veteranRows = 100_000, 100
)

// A chooser picks the user of the nth request.
type chooser func(r *rig, n int) (uid int)

func anySpender(r *rig, n int) int {
	return firstUID + int(rand.NewPCG(r.seed, uint64(n)).Uint64()%spenders)
}

func oneSpender(*rig, int) int { return firstUID }
func theVeteran(*rig, int) int { return veteran }

// A spending times spends of one gem each.
type spending struct {
	connections int
	user        chooser
	withVeteran bool
}

func (d spending) measure(ctx context.Context, r *rig) (sample, error) {
	t, err := r.openWallets(ctx, d.withVeteran)
	if err != nil {
		return sample{}, err
	}
	return t.measure(ctx, d.connections, d.user)
}

// buying is the spend work, where each gem buys a rename card.
func buying(ctx context.Context, r *rig) (sample, error) {
	r.catalog = strings.Replace(catalog, "Rename card,", "Rename card, price: [{item_id: 10}],", 1)
	t, err := r.openWallets(ctx, false)
	if err != nil {
		return sample{}, err
	}
	t.buys = true
	return t.measure(ctx, spendConnections, anySpender)
}

// spendPreloaded spends on a table of so many grants, visiting its users far apart.
func spendPreloaded(ctx context.Context, r *rig, grants int) (sample, error) {
	if err := r.serveDatabase(ctx, grants); err != nil {
		return sample{}, err
	}
	return newTill(r).measure(ctx, usualConnections, func(_ *rig, n int) int { return preloadedUID(n*stride, grants) })
}

// readUncached times reads of one backpack at a time. Without Redis there is no
// cache, so every read reaches Postgres.
func readUncached(user chooser) measurer {
	return func(ctx context.Context, r *rig) (sample, error) {
		r.withoutRedis = true
		if _, err := r.openWallets(ctx, true); err != nil {
			return sample{}, err
		}
		return load{1, func(n int) request {
			uid, rows := user(r, n), grantsPerSpender
			if uid == veteran {
				rows = veteranRows
			}
			return readBackpack(uid, rows*gemsPerGrant)
		}}.measure(ctx, r)
	}
}

// openWallets starts the contender, and gives the spenders their gems. grantworker
// gets them from real events, which suits a build of any schema.
func (r *rig) openWallets(ctx context.Context, withVeteran bool) (*till, error) {
	if err := r.serveDatabase(ctx, 0); err != nil {
		return nil, err
	}
	t := newTill(r)
	if withVeteran {
		if err := t.makePast(ctx); err != nil {
			return nil, err
		}
	}
	var err error
	if r.isPeer() {
		_, err = r.db.Exec(ctx, `insert into balances (uid, item_id, remaining) select generate_series($1::int, $2::int), $3, $4`,
			firstUID, firstUID+spenders-1, gem, grantsPerSpender*gemsPerGrant)
	} else {
		err = r.deliver(ctx, spendersGrants(withVeteran))
	}
	if err != nil {
		return nil, err
	}
	// Autovacuum would otherwise do this in the middle of some runs.
	return t, r.execute(ctx, runDatabase, "vacuum analyze")
}

// spendersGrants spreads the veteran's open rows among the others, so that they do not share a page.
func spendersGrants(withVeteran bool) *workload {
	const grants = spenders * grantsPerSpender
	w := newWorkload("purchase").inBulk(1000)
	for i := range grants {
		w.events = append(w.events, w.purchase(orderID(i), firstUID+i%spenders, gem, gemsPerGrant))
		if withVeteran && i%(grants/veteranRows) == 0 {
			w.events = append(w.events, w.purchase("open-"+orderID(i), veteran, gem, gemsPerGrant))
		}
	}
	return w
}

// A till makes spends, and counts them by user to check the contender's tables.
type till struct {
	rig   *rig
	mutex sync.Mutex
	spent map[string]int
	buys  bool
}

func newTill(r *rig) *till { return &till{rig: r, spent: map[string]int{}} }

func (t *till) spends(connections int, user chooser) load {
	return load{connections, func(n int) request {
		uid := strconv.Itoa(user(t.rig, n))
		t.mutex.Lock()
		defer t.mutex.Unlock()
		if t.spent[uid]++; t.buys {
			return request{"POST", fmt.Sprintf("/v1/users/%s/items/%d/buy", uid, card), `{"quantity":1}`, `"paid":[{"item_id":10,"quantity":1}]`}
		}
		return request{"POST", fmt.Sprintf("/v1/users/%s/items/%d/use", uid, gem), `{"quantity":1}`, `"remaining":`}
	}}
}

func (t *till) measure(ctx context.Context, connections int, user chooser) (sample, error) {
	s, err := t.spends(connections, user).measure(ctx, t.rig)
	if err != nil {
		return sample{}, err
	}
	return s, t.check(ctx)
}

// makePast has the veteran buy single gems and spend them all, a few hundred at a time.
func (t *till) makePast(ctx context.Context) error {
	const round = 500
	for first := 0; first < pastEntries/2; first += round {
		w := newWorkload("purchase").inBulk(round)
		for i := range round {
			w.events = append(w.events, w.purchase("past-"+orderID(first+i), veteran, gem, 1))
		}
		if err := t.rig.deliver(ctx, w); err != nil {
			return err
		}
		if err := t.spends(usualConnections, theVeteran).send(ctx, t.rig, round); err != nil {
			return err
		}
	}
	return nil
}

// Each query gives the gems that each user has spent: by the balances, and by the
// log. An earlier build's log could be in any table, so only its documented one is read.
var spentQueries = map[*contender][]string{
	grantworker: {
		`select uid, sum(quantity - remaining - expired_quantity) from grantworker.user_backpack where remaining + expired_quantity < quantity group by uid`,
		`select uid, sum(quantity) from grantworker.ledger where purpose in ('use', 'buy') group by uid`,
	},
	earlier: {`select uid, sum(quantity - remaining) from grantworker.user_backpack where remaining < quantity group by uid`},
	wallet: {
		fmt.Sprintf(`select uid, %d - remaining from balances where remaining <> %[1]d`, grantsPerSpender*gemsPerGrant),
		`select uid, sum(quantity) from spends group by uid`,
	},
}

// check fails unless every user has lost exactly the gems that were spent, and has what they bought.
func (t *till) check(ctx context.Context) error {
	queries := spentQueries[t.rig.trial.who]
	if t.buys {
		queries = append([]string{`select uid, sum(remaining) from grantworker.user_backpack where item_id = 1 group by uid`}, queries...)
	}
	for _, query := range queries {
		var (
			uid  string
			gems int
		)
		found := map[string]int{}
		rows, _ := t.rig.db.Query(ctx, query)
		if _, err := pgx.ForEachRow(rows, []any{&uid, &gems}, func() error { found[uid] = gems; return nil }); err != nil {
			return err
		}
		if !maps.Equal(found, t.spent) {
			return fmt.Errorf("the spends that were answered differ from what this finds: %s", query)
		}
	}
	return nil
}

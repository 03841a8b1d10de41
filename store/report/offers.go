package report

import (
	"context"

	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/ledger"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Offers returns what a user may buy now, and the rules that say so.
func Offers(ctx context.Context, s *store.Store, uid string) (offers []decide.Offer, rules *catalog.Rules, err error) {
	facts := decide.NewFacts()
	err = s.DB.RunWithRules(ctx, pg.Options{Access: pg.Snapshot}, func(t *pg.Tx) error {
		rules, facts.Now = t.Rules, t.Now
		ledger.QueueRead(t, decide.OfferNeeds(rules, facts, uid), facts)
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	return decide.Offers(rules, facts, uid), rules, nil
}

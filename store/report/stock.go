package report

import (
	"context"

	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/ledger"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// StockLeft returns the current rules, and what is left of each item that has a stock.
func StockLeft(ctx context.Context, s *store.Store) (rules *catalog.Rules, left map[int64]int64, err error) {
	facts := decide.NewFacts()
	err = s.DB.RunWithRules(ctx, pg.Options{Access: pg.Snapshot}, func(t *pg.Tx) error {
		rules = t.Rules
		ledger.QueueAllStockRead(t, facts)
		return nil
	})
	return rules, facts.Left, err
}

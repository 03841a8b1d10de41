package store

import (
	"context"

	"github.com/grantworker/grantworker/grants"
)

// StockLeft returns the current rules, and what is left of each item that has a stock.
func (s *Store) StockLeft(ctx context.Context) (rules *grants.Rules, left map[int64]int64, err error) {
	facts := grants.NewFacts()
	err = s.transact(ctx, txOptions{access: snapshot}, func(_ context.Context, t *tx) error {
		rules = t.rules
		t.queueStockRead(column(rules.Catalog.Items, func(i grants.Item) int64 { return i.ID }), facts)
		return t.needCatalog()
	})
	return rules, facts.Left, err
}

package report

import (
	"context"
	"time"

	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Overview is the state of the database, as an operator wants to see it.
type Overview struct {
	// At is the database's time.
	At time.Time `json:"at"`
	// CatalogVersion is 0 until a catalog is applied.
	CatalogVersion int32           `json:"catalog_version"`
	Parked         []ParkedSummary `json:"parked"`
	Pauses         []Pause         `json:"pauses"`
	Stock          []StockLevel    `json:"stock"`
	Outbox         OutboxBacklog   `json:"outbox"`
}

// Pause is a pause that is in force.
type Pause struct {
	action.PauseTarget
	Since time.Time `json:"since"`
	By    string    `json:"by"`
	// Reason is in the words of whoever paused.
	Reason   string `json:"reason,omitempty"`
	ItemName string `json:"item_name,omitempty"`
}

// StockLevel is what is left of an item that has a stock and is not retired.
type StockLevel struct {
	ItemID int64  `json:"item_id"`
	Name   string `json:"name"`
	Stock  int64  `json:"stock"`
	Left   int64  `json:"left"`
}

// OutboxBacklog counts the results that are committed and not yet published.
type OutboxBacklog struct {
	Results int64     `json:"results"`
	Oldest  time.Time `json:"oldest,omitzero"`
}

// ReadOverview reads one consistent state, with or without a catalog.
func ReadOverview(ctx context.Context, s *store.Store) (o Overview, err error) {
	err = s.DB.Run(ctx, pg.Options{Access: pg.Snapshot, Timeout: reportTimeout}, func(t *pg.Tx) error {
		if err := t.Flush(); err != nil {
			return err
		}
		o = Overview{At: t.Now, CatalogVersion: t.Rules.CatalogVersion}
		queueParkedSummary(t, ParkedFilter{}, &o.Parked)
		var (
			pause  Pause
			source int32
			level  StockLevel
		)
		reasons := map[action.PauseTarget]string{} // of each target's last pause
		t.QueueRows(`select coalesce(source, ''), coalesce(item_id, 0), note from grantworker.actions where action = 'pause' order by acted_at, id`,
			nil, []any{&pause.Source, &pause.ItemID, &pause.Reason}, func() error { reasons[pause.PauseTarget] = pause.Reason; return nil })
		t.QueueRows(`select coalesce(source, 0), coalesce(item_id, 0), paused_at, paused_by from grantworker.pauses order by 2, 1`,
			nil, []any{&source, &pause.ItemID, &pause.Since, &pause.By}, func() error {
				if pause.Source = ""; source != 0 {
					pause.Source = t.Rules.SourceName(source)
				}
				if pause.ItemName = ""; t.Rules.Item(pause.ItemID) != nil {
					pause.ItemName = t.Rules.Item(pause.ItemID).Name
				}
				pause.Reason = reasons[pause.PauseTarget]
				o.Pauses = append(o.Pauses, pause)
				return nil
			})
		t.QueueRows(`select id, name, stock, stock - granted from grantworker.item_config where stock is not null and not retired order by id`,
			nil, []any{&level.ItemID, &level.Name, &level.Stock, &level.Left}, func() error { o.Stock = append(o.Stock, level); return nil })
		t.QueueRows(`select coalesce(sum(results), 0), min(created_at) from grantworker.outbox`,
			nil, []any{&o.Outbox.Results, pg.OrZero(&o.Outbox.Oldest)}, nil)
		return nil
	})
	return o, err
}

// OldestUnfinishedErasure returns when that erasure began, or the zero time if all have finished.
func OldestUnfinishedErasure(ctx context.Context, s *store.Store) (since time.Time, err error) {
	err = s.DB.Read(ctx, func(t *pg.Tx) error {
		t.QueueRows(`select to_timestamp(min(version) / 1e6) from grantworker.erasures where unfinished`, nil, []any{pg.OrZero(&since)}, nil)
		return nil
	})
	return since, err
}

package drill

import (
	"context"
	"errors"

	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/internal/rigs/drill/link"
)

// The results of the largest burst take seconds to cross a slow link. A small drill sends less, to stay short.
const smallestBurst, largestBurst = 2 * fullMessage, 40 * fullMessage

func (r *rig) slowNATSLinks(ctx context.Context, f fault) error {
	return r.slowLinks(ctx, f, min(max(r.size/25, smallestBurst), largestBurst), r.nats.links...)
}

func (r *rig) slowPostgresLink(ctx context.Context, f fault) error {
	return r.slowLinks(ctx, f, smallestBurst, r.postgres.primary().clients)
}

// slowLinks lasts until a burst of orders has been granted and announced over the links.
func (r *rig) slowLinks(ctx context.Context, f fault, orders int, links ...*link.Link) error {
	for _, l := range links {
		l.Set(link.Slow)
		defer l.Set(link.None)
	}
	backoff.Sleep(ctx, f.length)
	if err := r.grant(ctx, f, orders); err != nil {
		return err
	}
	return r.awaitRelayed(ctx)
}

// slowRows makes a full message take longer than a transaction may. It lasts until
// one has been granted all the same, among the small batches that succeed.
func (r *rig) slowRows(ctx context.Context, f fault) error {
	err := r.postgres.change(ctx, `
		create or replace function public.slow_row() returns trigger language plpgsql as 'begin perform pg_sleep(0.003); return new; end';
		create or replace trigger slow_row before insert on grantworker.ledger for each row execute function public.slow_row()`)
	if err != nil {
		return err
	}
	return errors.Join(r.grant(ctx, f, fullMessage), r.postgres.change(ctx, `drop function if exists public.slow_row cascade`))
}

package drill

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/internal/rigs/drill/workload"
)

const (
	// databaseTimeout is the default of GRANT_DATABASE_TIMEOUT.
	databaseTimeout = 3 * time.Second
	// A lock's probe is one message of that many events. A few of them need the locked rows.
	lockProbe                     = 100
	blockedOrders, blockedRefunds = 4, 1
)

// lockStock blocks the orders of one item. The others in their message must be granted meanwhile.
func (r *rig) lockStock(ctx context.Context, f fault) error {
	lock := fmt.Sprintf(`select from grantworker.item_config where id = %d for no key update`, workload.Relic)
	return r.postgres.whileLocked(ctx, lock, f.length, func(ctx context.Context) error {
		probe := r.probes.next(f, lockProbe)
		for i := 0; i < lockProbe; i += lockProbe / blockedOrders {
			probe.Set(i, probe.Orders[i].UID, workload.Relic)
		}
		if err := r.order(ctx, probe, probe.Purchases(lockProbe)); err != nil {
			return err
		}
		if err := r.awaitProbe(ctx, probe, lockProbe-blockedOrders, "granted"); err != nil {
			return err
		}
		return r.pulse.awaitBoth(ctx)
	})
}

// lockBackpack blocks the refunds and the spends of one regular. The other refunds
// in their message must be settled meanwhile.
func (r *rig) lockBackpack(ctx context.Context, f fault) error {
	uid, probe := workload.User(f.choice%workload.Regulars), r.probes.next(f, lockProbe)
	for i := 0; i < lockProbe; i += lockProbe / blockedRefunds {
		probe.Set(i, uid, workload.Gem)
	}
	if err := r.grant(ctx, probe); err != nil {
		return err
	}
	lock := fmt.Sprintf(`select from grantworker.ledger where uid = '%s' and remaining is not null for no key update`, uid)
	return r.postgres.whileLocked(ctx, lock, f.length, func(ctx context.Context) error {
		if err := r.refund(ctx, probe); err != nil {
			return err
		}
		if err := r.awaitProbe(ctx, probe, lockProbe-blockedRefunds, "revoked"); err != nil {
			return err
		}
		return r.pulse.awaitBoth(ctx)
	})
}

// whileLocked keeps a transaction with the locks open until check has passed, and for
// at least extra past the workers' time-out. A crash or a failover meanwhile frees the rows early.
func (d *database) whileLocked(ctx context.Context, lock string, extra time.Duration, check func(context.Context) error) error {
	var holder *pgx.Conn
	err := await(ctx, "rows to lock", func(ctx context.Context) (err error) {
		if holder, err = pgx.Connect(ctx, d.url()); err != nil {
			return err
		}
		if _, err = holder.Exec(ctx, "begin; "+lock); err != nil {
			_ = holder.Close(ctx)
		}
		return err
	})
	if err != nil {
		return err
	}
	defer holder.Close(ctx)
	until := time.Now().Add(databaseTimeout + extra)
	if err := check(ctx); err != nil {
		return err
	}
	backoff.Sleep(ctx, time.Until(until))
	return nil
}

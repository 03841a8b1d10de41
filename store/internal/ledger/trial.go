package ledger

import (
	"context"
	"math/rand/v2"
	"strconv"

	"github.com/grantworker/grantworker/store/internal/pg"
)

// Trial helps to tell a batch's own trouble from an outage. It inserts a line,
// takes it out again and commits, as any batch would have to.
func Trial(ctx context.Context, db *pg.DB) pg.Fault {
	if db.EndStalledSessions(ctx) != nil {
		return pg.Outage
	}
	return pg.Classify(db.Run(ctx, pg.Options{Access: pg.Shared, LockTimeout: db.Timeout / 4}, func(t *pg.Tx) error {
		t.Queue(`savepoint trial`)
		t.Queue(`insert into grantworker.ledger (source, business_id, line, uid, item_id, quantity, remaining, settled_at)
			values (3, $1, -1, $1, 1, 1, 1, now())`,
			strconv.Itoa(int(rand.Int32()))) //nolint:gosec // Not a secret.
		t.Queue(`set constraints all immediate`)
		t.Queue(`rollback to trial`)
		err := t.Flush()
		t.QueueStandbyWait()
		return err
	}))
}

package report

import (
	"context"

	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// UnseenUsers returns those of up to a few thousand uids that have no backpack
// row, no receipt and no name, in their order.
func UnseenUsers(ctx context.Context, s *store.Store, uids []string) (unseen []string, err error) {
	err = s.DB.Read(ctx, func(t *pg.Tx) error {
		var n int
		t.QueueRows(`
			select n from unnest($1::text[]) with ordinality w (id, n)
			where not exists (select from grantworker.ledger where uid = w.id and purpose is null offset 0)
				and not exists (select from grantworker.users where uid = w.id offset 0)
			order by n`,
			[]any{uids}, []any{&n}, func() error { unseen = append(unseen, uids[n-1]); return nil })
		return nil
	})
	return unseen, err
}

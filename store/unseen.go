package store

import "context"

// UnseenUsers returns those of up to a few thousand uids that have no backpack
// row, no receipt and no name, in their order.
func (s *Store) UnseenUsers(ctx context.Context, uids []string) (unseen []string, err error) {
	err = s.pipeline(ctx, txOptions{access: snapshot}, func(_ context.Context, t *tx) error {
		var n int
		t.queueRows(`
			select n from unnest($1::text[]) with ordinality w (id, n)
			where not exists (select from grantworker.user_backpack where uid = w.id offset 0)
				and not exists (select from grantworker.receipts where uid = w.id and given = '' offset 0)
				and not exists (select from grantworker.users where uid = w.id offset 0)
			order by n`,
			[]any{uids}, []any{&n}, func() error { unseen = append(unseen, uids[n-1]); return nil })
		return nil
	})
	return unseen, err
}

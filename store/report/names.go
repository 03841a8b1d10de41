package report

import (
	"context"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// UserNamed returns the user who has a name, however its case and form are written,
// or a [store.NotFoundError].
func UserNamed(ctx context.Context, s *store.Store, name string) (decide.UserName, error) {
	user, err := decide.NewUserName("", name)
	if err != nil {
		return user, store.RequestError(err.Error())
	}
	err = s.DB.Read(ctx, func(t *pg.Tx) error {
		t.QueueRows(`select uid, name from grantworker.users where name_key = $1`, []any{user.Key}, []any{&user.UID, &user.Name}, nil)
		return nil
	})
	if err == nil && user.UID == "" {
		err = store.NotFoundError("no user has the name " + grants.Quote(name) + "; former names are not searched")
	}
	return user, err
}

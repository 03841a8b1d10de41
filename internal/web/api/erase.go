package api

import (
	"context"
	"errors"

	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/erase"
)

// erase lets callers take turns, since each would hold a connection while it waited for the others.
func (s *server) erase(ctx context.Context, in *UserPath) (*struct{}, error) {
	if s.erasing.Acquire(ctx, 1) != nil {
		return nil, store.ErrBusy
	}
	defer s.erasing.Release(1)
	_, err := erase.Users(ctx, s.Store, erase.Request{UIDs: []string{in.UID.text}, By: action.Operator{Name: callerOf(ctx).Name, Note: "asked through the API"}})
	if errors.As(err, new(store.RequestError)) {
		err = invalid(err)
	}
	return nil, err
}

package api

import (
	"context"

	"github.com/grantworker/grantworker/grants/decide"
)

type Wear struct {
	ItemID int64 `json:"item_id" minimum:"1"`
}

type Worn struct {
	UID   string `json:"uid"`
	Badge int64  `json:"badge" doc:"The badge's item id."`
}

type wearInput struct {
	UserPath
	Body Wear
}

func (s *server) wear(ctx context.Context, in *wearInput) (*reply[Worn], error) {
	denied, err := s.Store.Wear(ctx, in.UID.text, in.Body.ItemID)
	if err == nil && denied != "" {
		err = denial(decide.Answer{Denial: denied, ItemID: in.Body.ItemID})
	}
	return &reply[Worn]{Worn{in.UID.text, in.Body.ItemID}}, err
}

func (s *server) takeOff(ctx context.Context, in *UserPath) (*struct{}, error) {
	return nil, s.Store.TakeOff(ctx, in.UID.text)
}

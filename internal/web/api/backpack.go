package api

import (
	"context"
	"encoding/json/v2"
	"time"

	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/store/report"
)

type Backpack struct {
	UID   string    `json:"uid"`
	Name  string    `json:"name,omitempty" doc:"Absent until the user has one."`
	Badge int64     `json:"badge,omitzero" doc:"The item id of the badge that the user wears, if any."`
	Items []Balance `json:"items" nullable:"false" doc:"The items of which any remain, by id."`
}

type Balance struct {
	Described
	Remaining  int64             `json:"remaining" doc:"Of a pass: the units of the grants whose time has not run out."`
	ValidUntil time.Time         `json:"valid_until,omitzero" required:"false" doc:"When a pass ends."`
	Expiring   []report.Expiring `json:"expiring,omitempty" nullable:"false" doc:"Those of a consumable's units that will end, by time. At most the 1,000 soonest times are listed."`
}

// rendered is JSON that is ready to send.
type rendered struct {
	ContentType string `header:"Content-Type" hidden:"true"`
	Body        []byte
}

func (s *server) backpack(ctx context.Context, in *UserPath) (*rendered, error) {
	page, err := report.CachedBackpack(ctx, s.Store, in.UID.text, renderBackpack)
	return &rendered{jsonType, page}, err
}

func renderBackpack(b report.Backpack, rules *catalog.Rules) ([]byte, error) {
	view := Backpack{UID: b.UID, Name: b.Name, Badge: b.Badge, Items: make([]Balance, len(b.Items))}
	for i, balance := range b.Items {
		view.Items[i] = Balance{described(rules, balance.ItemID), balance.Remaining, balance.ValidUntil, balance.Expiring}
	}
	page, err := json.Marshal(view)
	return append(page, '\n'), err
}

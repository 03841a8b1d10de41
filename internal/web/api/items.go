package api

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/report"
)

// Described is what the catalog says of an item, wherever it is shown.
type Described struct {
	ItemID      int64        `json:"item_id"`
	Name        string       `json:"name"`
	Kind        catalog.Kind `json:"kind" enum:"consumable,badge,pass,bundle"`
	Description string       `json:"description,omitempty"`
	Image       string       `json:"image,omitempty"`
	Retired     bool         `json:"retired,omitzero" doc:"No longer granted. It can still be spent or worn."`
}

func described(rules *catalog.Rules, id int64) Described {
	item := rules.Item(id)
	if item == nil {
		return Described{ItemID: id}
	}
	return Described{id, item.Name, item.Kind, item.Description, item.Image, item.Retired}
}

type Item struct {
	Described
	Stock      *int64          `json:"stock,omitempty" nullable:"false" doc:"The lifetime total. Absent if there is no limit."`
	StockLeft  *int64          `json:"stock_left,omitempty" nullable:"false"`
	MaxPerUser int64           `json:"max_per_user,omitempty"`
	Per        catalog.Per     `json:"per,omitempty" enum:"day,week,month" doc:"How often max_per_user resets, in the catalog's timezone."`
	SKUs       []string        `json:"skus,omitempty" nullable:"false"`
	Lasts      catalog.Seconds `json:"lasts,omitempty" doc:"In seconds: how long each grant of a consumable lasts, or each unit of a pass."`
	ValidUntil time.Time       `json:"valid_until,omitzero" required:"false" doc:"When all of a consumable ends."`
	Price      []Units         `json:"price,omitempty" nullable:"false" doc:"What one costs. Absent if it cannot be bought."`
	OnSale     Window          `json:"on_sale,omitzero" required:"false"`
	Contains   []Line          `json:"contains,omitempty" nullable:"false" doc:"What a bundle stands for."`
	Paused     bool            `json:"paused,omitempty" doc:"Events that would give it are parked."`
}

// Line is an entry of a bundle.
type Line struct {
	Units
	Optional bool `json:"optional,omitempty" doc:"It is left out if it cannot be given."`
}

type Units struct {
	ItemID   int64 `json:"item_id" minimum:"1"`
	Quantity int64 `json:"quantity" minimum:"1" maximum:"1000000000000"`
}

func unitsOf(lines grants.Lines) (units []Units) {
	for _, line := range lines {
		units = append(units, Units{line.ItemID, line.Quantity})
	}
	return units
}

// Window is when an item can be bought.
type Window struct {
	From  time.Time `json:"from,omitzero" required:"false"`
	Until time.Time `json:"until,omitzero" required:"false"`
}

func saleOf(item *catalog.Item) Window {
	return Window{item.OnSale.From.UTC(), item.OnSale.Until.UTC()}
}

type Catalog struct {
	Timezone string `json:"timezone" doc:"Where days, weeks and months begin."`
	Version  int32  `json:"version"`
	Items    []Item `json:"items" nullable:"false"`
}

func (s *server) items(ctx context.Context, _ *struct{}) (*reply[Catalog], error) {
	rules, left, err := report.StockLeft(ctx, s.Store)
	if err != nil {
		return nil, err
	}
	catalog := Catalog{Timezone: rules.Zone.String(), Version: rules.CatalogVersion, Items: []Item{}}
	for i := range rules.Catalog.Items {
		catalog.Items = append(catalog.Items, stocked(rules, &rules.Catalog.Items[i], left))
	}
	return &reply[Catalog]{catalog}, nil
}

// ItemPath is part of the inputs that name an item in their path.
type ItemPath struct {
	ItemID int64 `path:"item_id" minimum:"1"`
}

func (s *server) item(ctx context.Context, in *ItemPath) (*reply[Item], error) {
	rules, left, err := report.StockLeft(ctx, s.Store)
	if err != nil {
		return nil, err
	}
	item := rules.Item(in.ItemID)
	if item == nil {
		return nil, unknownItem(in.ItemID)
	}
	return &reply[Item]{stocked(rules, item, left)}, nil
}

func unknownItem(id int64) *Problem {
	return problemf(http.StatusNotFound, string(decide.NoSuchItem), "the catalog has no item %d", id)
}

func stocked(rules *catalog.Rules, item *catalog.Item, left map[int64]int64) Item {
	view := Item{
		Described: described(rules, item.ID), Stock: item.Stock, MaxPerUser: item.Cap(),
		Per: item.Per, SKUs: item.SKUs, Lasts: item.Lasts, ValidUntil: item.ValidUntil.UTC(),
		Price: unitsOf(item.PriceOf(1)), OnSale: saleOf(item), Paused: rules.PausedItems[item.ID],
	}
	for _, part := range unitsOf(item.Contains) {
		view.Contains = append(view.Contains, Line{part, slices.Contains(item.Optional, part.ItemID)})
	}
	if item.Stock != nil {
		view.StockLeft = new(left[item.ID])
	}
	return view
}

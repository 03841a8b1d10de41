// Package api serves the HTTP API under /v1, and describes it in OpenAPI.
package api

import (
	"context"
	"encoding/json/v2"
	"log/slog"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/consumer"
	"github.com/grantworker/grantworker/internal/config"
	"github.com/grantworker/grantworker/internal/web/access"
	"github.com/grantworker/grantworker/store"
)

// maxBodyBytes is many times what an order of a hundred lines needs.
const maxBodyBytes = 64 << 10

// Options are the parts of a replica that the API works with.
type Options struct {
	Store    *store.Store
	Consumer *consumer.Consumer
	Client   *client.Client
	Gate     *access.Gate
	Log      *slog.Logger
	Metrics  prometheus.Registerer
}

type server struct {
	Options
	api huma.API
	// failures keeps an outage from filling the log with a line for each request.
	failures rate.Sometimes
	// exporting holds the turn of the export that is running.
	exporting chan struct{}
	erasing   *semaphore.Weighted
}

// New returns the handler for everything under /v1/.
func New(opts Options) http.Handler {
	routes := newRouter(opts.Gate, newMeter(opts.Metrics))
	s := &server{Options: opts, api: huma.NewAPI(describe(), routes), failures: rate.Sometimes{Interval: time.Second}, exporting: make(chan struct{}, 1)}
	s.erasing = semaphore.NewWeighted(1)
	const user, receipt = "/v1/users/{uid}", "/v1/receipts/{source}/{business_id}"
	denied := []int{http.StatusNotFound, http.StatusConflict}

	s.route(s.backpack, config.ScopeRead, huma.Operation{
		OperationID: "get-backpack", Method: http.MethodGet, Path: user + "/backpack", Summary: "Read a backpack",
		Description: "The backpack of a user who was never seen is empty.",
		Responses:   map[string]*huma.Response{"200": {Description: "OK", Content: s.jsonOf[Backpack]()}},
	})
	s.route(s.history, config.ScopeRead, huma.Operation{
		OperationID: "get-history", Method: http.MethodGet, Path: user + "/history", Summary: "List what changed a backpack, newest first",
	})
	s.route(s.use, config.ScopeSpend, huma.Operation{
		OperationID: "use-item", Method: http.MethodPost, Path: user + "/items/{item_id}/use", Summary: "Spend an item",
		Description: "Takes what ends soonest first and then the oldest, and takes all of the quantity or nothing.", Errors: denied,
	})
	s.route(s.buy, config.ScopeBuy, huma.Operation{
		OperationID: "buy-item", Method: http.MethodPost, Path: user + "/items/{item_id}/buy", Summary: "Buy an item at the catalog's price",
		Description: "Takes the price and grants the item, or does neither.", Errors: denied,
	})
	s.route(s.offers, config.ScopeRead, huma.Operation{
		OperationID: "list-offers", Method: http.MethodGet, Path: user + "/offers", Summary: "List what a user may still buy",
		Description: "Decides as a buy would, apart from the user's balance, and reserves nothing.",
	})
	s.route(s.rename, config.ScopeSpend, huma.Operation{
		OperationID: "rename", Method: http.MethodPost, Path: user + "/name", Summary: "Spend a rename card on a new name",
		Errors: []int{http.StatusConflict},
	})
	s.route(s.wear, config.ScopeSpend, huma.Operation{
		OperationID: "wear-badge", Method: http.MethodPut, Path: user + "/badge", Summary: "Wear a badge that the user holds", Errors: denied,
	})
	s.route(s.takeOff, config.ScopeSpend, huma.Operation{
		OperationID: "take-off-badge", Method: http.MethodDelete, Path: user + "/badge", Summary: "Wear no badge",
	})
	s.route(s.erase, config.ScopePrivacy, huma.Operation{
		OperationID: "erase-user", Method: http.MethodDelete, Path: user, Summary: "Erase a user for good",
		Description: "Answers once it is done, also for a user who was never seen. Without that answer, send it again to finish.",
	})
	s.route(s.items, config.ScopeRead, huma.Operation{
		OperationID: "list-items", Method: http.MethodGet, Path: "/v1/items", Summary: "List the catalog's items, with the stock left",
	})
	s.route(s.item, config.ScopeRead, huma.Operation{
		OperationID: "get-item", Method: http.MethodGet, Path: "/v1/items/{item_id}", Summary: "Read one item",
		Errors: []int{http.StatusNotFound},
	})
	s.route(s.receipt, config.ScopeRead, huma.Operation{
		OperationID: "get-receipt", Method: http.MethodGet, Path: receipt, Summary: "Learn what became of an order or another event",
		Description: "A token with send:<type> may also read the receipts of that source, and one with buy those of exchange.", Errors: []int{http.StatusNotFound},
	})
	s.route(s.send, anyType, huma.Operation{
		OperationID: "send-event", Method: http.MethodPost, Path: "/v1/events", Summary: "Send one event, and learn its outcome",
		Description:      "Sending the same event again is always safe. A refusal is an outcome too, so read `outcome` after a 200.",
		SkipValidateBody: true, Errors: []int{http.StatusConflict},
		RequestBody: &huma.RequestBody{Content: map[string]*huma.MediaType{jsonType: {Schema: eventSchema()}}},
		Responses: map[string]*huma.Response{"202": {
			Description: "The event is safe, and is parked or still to be settled.", Content: s.jsonOf[Receipt](),
		}},
	})
	s.routeUsers()
	// The schema of raw bytes, which huma adds, says nothing.
	delete(s.api.OpenAPI().Paths["/v1/events"].Post.RequestBody.Content, "application/octet-stream")
	return routes
}

// describe leaves out huma's page of documentation, which loads scripts from elsewhere.
func describe() huma.Config {
	c := huma.DefaultConfig("grantworker", "1")
	c.Info.Description = "Backpacks, spending, buying, the catalog, receipts and events. Item ids are numbers; other ids are strings."
	c.OpenAPIPath, c.DocsPath, c.SchemasPath, c.CreateHooks = "/v1/openapi", "", "", nil
	c.Components.SecuritySchemes = map[string]*huma.SecurityScheme{bearer: {Type: "http", Scheme: "bearer"}}
	c.Formats = map[string]huma.Format{jsonType: {
		Marshal: huma.DefaultJSONFormat.Marshal,
		// Strict, so that a repeated quantity or a name that is not UTF-8 is refused rather than guessed at.
		Unmarshal: func(data []byte, v any) error { return json.Unmarshal(data, v, json.RejectUnknownMembers(true)) },
	}}
	c.Formats["json"] = c.Formats[jsonType]
	return c
}

// route registers an operation that needs a scope. Its errors become problems.
func (s *server) route[In, Out any](handle func(context.Context, *In) (*Out, error), scope string, op huma.Operation) {
	op.Security = []map[string][]string{{bearer: {scope}}}
	op.MaxBodyBytes = maxBodyBytes
	op.Errors = append(op.Errors, http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests, http.StatusServiceUnavailable)
	huma.Register(s.api, op, func(ctx context.Context, in *In) (*Out, error) {
		out, err := handle(ctx, in)
		if err != nil {
			return nil, s.explain(ctx, op.OperationID, err)
		}
		return out, nil
	})
}

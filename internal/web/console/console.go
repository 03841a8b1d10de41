// Package console serves the support console under /console. Its pages are
// rendered on the server, and run no script.
package console

import (
	"embed"
	"log/slog"
	"net/http"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/config"
	"github.com/grantworker/grantworker/internal/web/access"
	"github.com/grantworker/grantworker/store"
)

const (
	home         = "/console"
	maxFormBytes = 8 * shownPayloadBytes // Encoding makes six bytes of a line break.
	policy       = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
)

// sections are the navigation. A page belongs to the one that its path is under.
var sections = []link{{"Overview", home}, {"Parked", home + "/parked"}, {"Campaigns", home + "/campaigns"}, {"Report", home + "/report"}}

type link struct{ Text, URL string }

//go:embed static templates
var files embed.FS

// Options are the parts of a replica that the console works with.
type Options struct {
	Store     *store.Store
	JetStream jetstream.JetStream
	Namespace client.Namespace
	// RedisProblem returns why the replica cannot use Redis, or nil.
	RedisProblem func() error
	Gate         *access.Gate
	Log          *slog.Logger
}

type console struct{ Options }

// New returns the handler for /console and everything under it.
func New(opts Options) http.Handler {
	c, mux := &console{opts}, http.NewServeMux()
	mux.Handle("GET /console/static/{file}", http.StripPrefix(home, http.FileServerFS(files)))
	mux.Handle("GET /{$}", http.RedirectHandler(home, http.StatusSeeOther))
	mux.Handle("GET /console/{$}", http.RedirectHandler(home, http.StatusSeeOther))
	mux.Handle("GET /console/sign-in", c.handle(signInPage))
	mux.Handle("POST /console/sign-in", c.handle(c.signIn))
	mux.Handle("POST /console/sign-out", c.handle(c.signOut))
	mux.Handle("GET /console", c.signedIn(c.overview))
	mux.Handle("GET /console/search", c.signedIn(c.search))
	mux.Handle("GET /console/user", c.signedIn(c.user))
	mux.Handle("GET /console/order", c.signedIn(c.order))
	c.form(mux, "/console/give", config.ScopeAdjust, c.giveForm)
	c.form(mux, "/console/take", config.ScopeAdjust, c.takeForm)
	c.form(mux, "/console/revoke", config.ScopeAdjust, c.revokeForm)
	c.form(mux, "/console/reinstate", config.ScopeAdjust, c.reinstateForm)

	mux.Handle("GET /console/campaigns", c.signedIn(c.campaigns))
	mux.Handle("GET /console/campaigns/{name}", c.signedIn(c.campaign))
	mux.Handle("GET /console/campaigns/{name}/recipients.csv", c.signedIn(c.recipientsFile))
	mux.Handle("GET /console/report", c.signedIn(c.report))
	mux.Handle("GET /console/report/figures.csv", c.signedIn(c.reportFile))

	mux.Handle("GET /console/parked", c.signedIn(c.parkedList))
	mux.Handle("GET /console/parked/{id}", c.signedIn(c.parkedEvent))
	c.form(mux, "/console/parked/{id}/retry", config.ScopeOperate, c.onEvent(c.retryForm))
	c.form(mux, "/console/parked/{id}/correct", config.ScopeOperate, c.onEvent(c.correctForm))
	c.form(mux, "/console/parked/{id}/discard", config.ScopeOperate, c.onEvent(c.discardForm))
	c.form(mux, "/console/parked/retry", config.ScopeOperate, c.retrySetForm)
	c.form(mux, "/console/parked/discard", config.ScopeOperate, c.discardSetForm)
	c.form(mux, "/console/pause", config.ScopeOperate, c.pauseForm)
	c.form(mux, "/console/resume", config.ScopeOperate, c.resumeForm)
	mux.Handle("/", c.signedIn(func(*visit) error { return store.NotFoundError("there is no such page") }))

	sameOrigin := http.NewCrossOriginProtection()
	sameOrigin.SetDenyHandler(c.handle(func(*visit) error {
		return refusal{http.StatusForbidden, "the form was sent from another site, so nothing was changed"}
	}))
	guarded := http.MaxBytesHandler(sameOrigin.Handler(mux), maxFormBytes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		guarded.ServeHTTP(w, r)
	})
}

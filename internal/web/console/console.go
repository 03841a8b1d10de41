// Package console serves the support console under /console. Its pages are
// rendered on the server, and run no script.
package console

import (
	"embed"
	"log/slog"
	"net/http"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/web/access"
	"github.com/grantworker/grantworker/store"
)

const (
	home         = "/console"
	maxFormBytes = 16 << 10
	policy       = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
)

//go:embed static templates
var files embed.FS

// Options are the parts of a replica that the console works with.
type Options struct {
	Store     *store.Store
	JetStream jetstream.JetStream
	Namespace client.Namespace
	Gate      *access.Gate
	Log       *slog.Logger
}

type console struct{ Options }

// New returns the handler for /console and everything under it.
func New(opts Options) http.Handler {
	c, mux := &console{opts}, http.NewServeMux()
	mux.Handle("GET /console/static/{file}", http.StripPrefix(home, http.FileServerFS(files)))
	mux.Handle("GET /console/{$}", http.RedirectHandler(home, http.StatusSeeOther))
	mux.Handle("POST /console/sign-in", c.handle(c.signIn))
	mux.Handle("POST /console/sign-out", c.handle(c.signOut))
	mux.Handle("GET /console", c.signedIn(c.overview))
	mux.Handle("GET /console/search", c.signedIn(c.search))
	mux.Handle("GET /console/parked", c.signedIn(c.parkedList))
	mux.Handle("GET /console/parked/{id}", c.signedIn(c.parkedEvent))
	mux.Handle("POST /console/parked/{id}/retry", c.signedIn(c.retry))
	mux.Handle("POST /console/parked/{id}/discard", c.signedIn(c.discard))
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

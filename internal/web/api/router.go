package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/config"
	"github.com/grantworker/grantworker/internal/web/access"
)

const (
	jsonType = "application/json"
	bearer   = "token"
	// anyType lets in every sender. The handler checks the event's own type.
	anyType = config.ScopeSend + "<type>"
)

// router is huma's adapter to the standard mux. It checks tokens before
// anything is read, and answers in problems where the mux would use plain text.
type router struct {
	mux     *http.ServeMux
	gate    *access.Gate
	meter   meter
	methods map[string][]string // by path
}

func newRouter(gate *access.Gate, meter meter) *router {
	r := &router{http.NewServeMux(), gate, meter, map[string][]string{}}
	r.mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		problemf(http.StatusNotFound, "unknown_path", "no such path; percent-encode ids, and see /v1/openapi.json").write(w)
	})
	return r
}

func (r *router) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	// The mux takes the segment %2F for a trailing slash, so [ID] does the decoding.
	req.URL.Path, req.URL.RawPath = req.URL.EscapedPath(), ""
	r.mux.ServeHTTP(w, req)
}

func (r *router) Handle(op *huma.Operation, handle func(huma.Context)) {
	if r.methods[op.Path] == nil {
		r.mux.HandleFunc(op.Path, func(w http.ResponseWriter, _ *http.Request) {
			allowed := strings.Join(r.methods[op.Path], ", ")
			w.Header().Set("Allow", allowed)
			problemf(http.StatusMethodNotAllowed, "wrong_method", "this path takes %s", allowed).write(w)
		})
	}
	r.methods[op.Path] = append(r.methods[op.Path], op.Method)
	r.mux.Handle(op.Method+" "+op.Path, r.meter.timed(cmp.Or(op.OperationID, "get-openapi"), func(w http.ResponseWriter, req *http.Request) {
		if len(op.Security) > 0 { // the OpenAPI document has none
			caller, problem := r.admit(w, req, op.Security[0][bearer][0])
			if problem != nil {
				problem.write(w)
				return
			}
			req = req.WithContext(context.WithValue(req.Context(), callerKey{}, caller))
		}
		if problem := repeatedParameter(op, req); problem != nil {
			problem.write(w)
			return
		}
		if op.RequestBody != nil {
			req.Header.Set("Content-Type", jsonType) // curl -d calls any body a form
		}
		handle(humago.NewContext(op, req, w))
	}))
}

// repeatedParameter refuses different values for one parameter, of which huma would take the first.
func repeatedParameter(op *huma.Operation, req *http.Request) *Problem {
	for _, p := range op.Parameters {
		var values []string
		switch p.In {
		case "query":
			values = req.URL.Query()[p.Name]
		case "header":
			values = req.Header.Values(p.Name)
		}
		if slices.ContainsFunc(values, func(v string) bool { return v != values[0] }) {
			return invalid(fmt.Errorf("%s is given more than once, with different values; send one", p.Name))
		}
	}
	return nil
}

func (r *router) admit(w http.ResponseWriter, req *http.Request, scope string) (*access.Caller, *Problem) {
	scheme, token, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	caller := r.gate.Identify(strings.TrimLeft(token, " "))
	switch source := req.PathValue("source"); {
	case caller == nil || !strings.EqualFold(scheme, "Bearer"):
		w.Header().Set("WWW-Authenticate", "Bearer")
		return nil, problemf(http.StatusUnauthorized, "unauthorized", "send a token of GRANT_API_TOKENS as Authorization: Bearer <token>")
	case !r.gate.Admit(req.Context(), caller, w.Header()):
		return nil, problemf(http.StatusTooManyRequests, "rate_limited", "%s is over GRANT_API_RATE; wait as Retry-After says", caller.Name)
	case caller.May(scope), scope == anyType && caller.MaySend():
	case source != "" && caller.May(config.ScopeSend+source), source == grants.TypeExchange && caller.May(config.ScopeBuy):
		// A sender or a buyer may follow the address that it was given.
	default:
		return nil, forbidden(caller, scope)
	}
	return caller, nil
}

func forbidden(caller *access.Caller, scope string) *Problem {
	return problemf(http.StatusForbidden, "forbidden", "the token of %s lacks the scope %s", caller.Name, scope)
}

type callerKey struct{}

func callerOf(ctx context.Context) *access.Caller { return ctx.Value(callerKey{}).(*access.Caller) }

// ID is an id in a path.
type ID struct{ text string }

func (id *ID) UnmarshalText(escaped []byte) (err error) {
	id.text, err = url.PathUnescape(string(escaped))
	return err
}

func (ID) Schema(huma.Registry) *huma.Schema { return &huma.Schema{Type: huma.TypeString} }

// UserPath is the start of every input under /v1/users.
type UserPath struct {
	UID ID `path:"uid" doc:"The user's id, percent-encoded."`
}

func (p *UserPath) Resolve(huma.Context) []error {
	if err := grants.CheckID("uid", p.UID.text); err != nil {
		return []error{err}
	}
	return nil
}

// escape makes an id one segment of a path, which no client will tidy away.
func escape(id string) string {
	if id == "." || id == ".." {
		return strings.Repeat("%2E", len(id))
	}
	return url.PathEscape(id)
}

// reply is an output with nothing but a body.
type reply[T any] struct{ Body T }

func (s *server) jsonOf[T any]() map[string]*huma.MediaType {
	return map[string]*huma.MediaType{jsonType: {Schema: s.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")}}
}

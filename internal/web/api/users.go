package api

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/grantworker/grantworker/internal/config"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/report"
)

// exportPatience is how long a caller may stop reading an export, which holds a connection to Postgres.
const exportPatience = 30 * time.Second

func (s *server) routeUsers() {
	s.route(s.findUsers, config.ScopeRead, huma.Operation{
		OperationID: "find-users", Method: http.MethodGet, Path: "/v1/users", Summary: "Find the user who has a name",
	})
	s.route(s.export, config.ScopePrivacy, huma.Operation{
		OperationID: "export-user", Method: http.MethodGet, Path: "/v1/users/{uid}/export", Summary: "Export everything that is held about a user",
		Description: "The answer is streamed, and ends with `\"complete\": true`. If it fails halfway, the connection is cut.",
		Responses: map[string]*huma.Response{"200": {
			Description: "The document of `grantworker user export`.",
			Content:     map[string]*huma.MediaType{jsonType: {Schema: &huma.Schema{Type: huma.TypeObject}}},
		}},
	})
}

type Users struct {
	Users []User `json:"users" nullable:"false" doc:"Names are unique, so this has one user or none."`
}

type User struct {
	UID  string `json:"uid"`
	Name string `json:"name" doc:"As the user wrote it."`
}

type findInput struct {
	Name string `query:"name" required:"true" doc:"A whole name. Case, Unicode form and spacing do not matter."`
}

func (s *server) findUsers(ctx context.Context, in *findInput) (*reply[Users], error) {
	switch user, err := report.UserNamed(ctx, s.Store, in.Name); {
	case errors.As(err, new(store.NotFoundError)):
		return &reply[Users]{Users{[]User{}}}, nil
	case errors.As(err, new(store.RequestError)):
		return nil, invalid(err)
	default:
		return &reply[Users]{Users{[]User{{user.UID, user.Name}}}}, err
	}
}

func (s *server) export(ctx context.Context, in *UserPath) (*huma.StreamResponse, error) {
	return &huma.StreamResponse{Body: func(h huma.Context) {
		_, w := humago.Unwrap(h)
		out := &download{ResponseWriter: w}
		err := s.exportInTurn(ctx, in.UID.text, out)
		if err == nil {
			return
		}
		if problem, ok := errors.AsType[*Problem](s.explain(ctx, "export-user", err)); ok && !out.begun {
			w.Header().Set("Retry-After", "1")
			problem.write(w)
			return
		}
		panic(http.ErrAbortHandler) // Ending the answer in good order would pass a part off as the whole.
	}}, nil
}

// exportInTurn runs one export at a time, so that slow callers cannot use up the pool.
func (s *server) exportInTurn(ctx context.Context, uid string, out *download) error {
	select {
	case s.exporting <- struct{}{}:
		defer func() { <-s.exporting }()
		return report.WriteExport(ctx, s.Store, uid, out)
	case <-time.After(s.Store.DB.Timeout):
		return store.ErrBusy
	}
}

// download is an answer that may take any time, as long as the caller keeps reading.
type download struct {
	http.ResponseWriter
	begun bool
}

func (d *download) Write(data []byte) (int, error) {
	if !d.begun {
		d.begun = true
		d.Header().Set("Content-Type", jsonType)
		d.Header().Set("Cache-Control", "no-store")
	}
	if err := http.NewResponseController(d.ResponseWriter).SetWriteDeadline(time.Now().Add(exportPatience)); err != nil {
		return 0, err
	}
	return d.ResponseWriter.Write(data)
}

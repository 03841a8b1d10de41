package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/grantworker/grantworker/store"
)

// Problem is an error as RFC 9457 describes it.
type Problem struct {
	Type      string `json:"type" doc:"Always about:blank; code tells problems apart."`
	Title     string `json:"title"`
	Status    int    `json:"status"`
	Code      string `json:"code" doc:"A stable name for the cause, such as not_enough or name_taken."`
	Detail    string `json:"detail" doc:"The cause and the way out, for a person."`
	ItemID    int64  `json:"item_id,omitempty" doc:"The item that the user lacks, or whose limit denied a buy."`
	Remaining *int64 `json:"remaining,omitempty" nullable:"false" doc:"With not_enough: what the user has."`
}

func problemf(status int, code, format string, args ...any) *Problem {
	return &Problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Code: code, Detail: fmt.Sprintf(format, args...)}
}

func invalid(err error) *Problem {
	return problemf(http.StatusUnprocessableEntity, "invalid", "%v", err)
}

func (p *Problem) Error() string           { return p.Detail }
func (p *Problem) GetStatus() int          { return p.Status }
func (*Problem) ContentType(string) string { return "application/problem+json" }

func (p *Problem) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", p.ContentType(""))
	w.WriteHeader(p.Status)
	_ = huma.DefaultJSONFormat.Marshal(w, p) // the caller has gone
}

// A variable is the only way that huma offers to shape its own errors.
func init() { huma.NewError = unreadable }

// unreadable words what huma found wrong with a request.
func unreadable(status int, message string, causes ...error) huma.StatusError {
	if status == http.StatusInternalServerError { // which is its word for a body that broke off
		return problemf(http.StatusBadRequest, "invalid", "the request could not be read to its end")
	}
	var parts []string
	for _, cause := range causes[:min(len(causes), 5)] {
		if detail, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
			parts = append(parts, detail.Location+": "+detail.Message)
		} else {
			parts = append(parts, cause.Error())
		}
	}
	if len(parts) > 0 {
		message = strings.Join(parts, "; ")
	}
	return problemf(status, "invalid", "%s", message)
}

// explain keeps the text of a server's error, which may name hosts and roles, in the log.
func (s *server) explain(ctx context.Context, operation string, err error) error {
	if _, ok := errors.AsType[*Problem](err); ok {
		return err
	}
	switch {
	case errors.Is(err, store.ErrNoCatalog):
		return unavailable("no_catalog", store.ErrNoCatalog.Error())
	case errors.Is(err, store.ErrBusy):
		return unavailable("busy", "the request waited too long for others, such as those of the same user; send the same request again")
	}
	s.logFailure(ctx, operation, err)
	return unavailable("unavailable", "the database did not answer; send the same request again, with the same Idempotency-Key if it had one")
}

func (s *server) logFailure(ctx context.Context, operation string, err error) {
	if ctx.Err() == nil {
		s.failures.Do(func() { s.Log.Warn("an API request failed", "operation", operation, "error", err) })
	}
}

func unavailable(code, detail string) error {
	return huma.ErrorWithHeaders(problemf(http.StatusServiceUnavailable, code, "%s", detail), http.Header{"Retry-After": {"1"}})
}

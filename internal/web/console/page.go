package console

import (
	"bytes"
	"errors"
	"html/template"
	"net/http"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/grantworker/grantworker/internal/config"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/internal/web/access"
	"github.com/grantworker/grantworker/store"
)

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"clock": operate.Clock, "number": operate.Number, "count": operate.Count, "printable": operate.Printable,
	"sentence": sentence, "wayOut": operate.WayOut,
	"minute": func(t time.Time) string { return t.UTC().Format("15:04") },
}).ParseFS(files, "templates/*.html"))

// visit is one request. Its exported parts are what every page's frame shows.
type visit struct {
	w http.ResponseWriter
	r *http.Request
	// Caller is nil until someone has signed in.
	Caller *access.Caller
	Query  string
}

func (v *visit) MayOperate() bool { return v.Caller.May(config.ScopeOperate) }

// page is what a template is given.
type page[T any] struct {
	*visit
	Title string
	Data  T
}

// show writes nothing unless the whole page could be rendered.
func show[T any](v *visit, status int, name, title string, data T) error {
	var html bytes.Buffer
	if err := templates.ExecuteTemplate(&html, name+".html", page[T]{v, title, data}); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = html.WriteTo(v.w) // the visitor has gone
	return nil
}

// refusal is an error whose text is meant for the visitor.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string { return r.text }

// handle turns an error into a page. The text of a server's error stays in the log.
func (c *console) handle(serve func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{w: w, r: r}
		err := serve(v)
		shown := refusal{http.StatusServiceUnavailable, "the database did not answer; try again in a moment"}
		switch {
		case err == nil || r.Context().Err() != nil:
			return
		case errors.As(err, &shown):
		case errors.As(err, new(store.NotFoundError)):
			shown = refusal{http.StatusNotFound, err.Error()}
		case errors.As(err, new(store.RequestError)):
			shown = refusal{http.StatusBadRequest, err.Error()}
		default:
			c.Log.Warn("a console request failed", "page", r.Pattern, "error", err)
		}
		if err := show(v, shown.status, "problem", http.StatusText(shown.status), shown.text); err != nil {
			http.Error(w, shown.text, shown.status)
		}
	})
}

// sentence makes one of a phrase.
func sentence(phrase string) string {
	first, size := utf8.DecodeRuneInString(phrase)
	return operate.Printable(string(unicode.ToUpper(first)) + strings.TrimSuffix(phrase[size:], ".") + ".")
}

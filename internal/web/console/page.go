package console

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/config"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/internal/web/access"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/session"
)

// refreshSeconds is how long a page that renews itself stays.
const refreshSeconds = 30

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"clock": operate.Clock, "number": operate.Number, "count": operate.Count, "printable": operate.Printable,
	"exact": exact, "prose": prose, "sentence": sentence, "words": words, "span": span, "wayOut": operate.WayOut,
	"whilePaused": operate.WhilePaused, "signed": func(n uint64) int64 { return int64(n) }, "percent": func(share float64) int { return int(100*share + 0.5) },
	"minute":  func(t time.Time) string { return t.UTC().Format("15:04") },
	"stamp":   func(t time.Time) string { return t.UTC().Format(time.DateTime) },
	"userURL": userURL, "orderURL": orderURL, "campaignURL": campaignURL, "subject": subjectOf,
	"outcomeWords": func(o grants.Outcome) string { return words(grants.Reason(o)) },
	"sections":     func() []link { return sections },
	"formID":       rand.Text,
}).ParseFS(files, "templates/*.html"))

// visit is one request. Its exported parts are what every page's frame shows.
type visit struct {
	w http.ResponseWriter
	r *http.Request
	// Caller is nil until someone has signed in.
	Caller *access.Caller
	Query  string
	// Outcome is that of the form that led here.
	Outcome *session.Outcome
	// Refresh has the page load itself again after so many seconds.
	Refresh int
}

func (v *visit) MayOperate() bool { return v.Caller.May(config.ScopeOperate) }

// In reports whether the page belongs to a section.
func (v *visit) In(section link) bool {
	return v.r.URL.Path == section.URL || section.URL != home && strings.HasPrefix(v.r.URL.Path, section.URL+"/")
}

// Here is the page's address, for a form to come back to.
func (v *visit) Here() string { return with(v.r.URL.RequestURI(), outcomeParam, "") }

// Back is the page that the visitor is to return to, or "".
func (v *visit) Back() string { return local(v.r.FormValue("back")) }

func (v *visit) reading() bool { return v.r.Method != http.MethodPost }

func (v *visit) redirect(address string) error {
	http.Redirect(v.w, v.r, address, http.StatusSeeOther)
	return nil
}

// with sets a parameter of one of the console's addresses, or removes it if value is "".
func with(address, name, value string) string {
	page, rest, _ := strings.Cut(address, "?")
	query, _ := url.ParseQuery(rest) // what cannot be read is left out
	if query.Del(name); value != "" {
		query.Set(name, value)
	}
	return strings.TrimSuffix(page+"?"+query.Encode(), "?")
}

// local returns "" unless the address is one of the console's, so that no link can lead to another site.
func local(address string) string {
	page, _, _ := strings.Cut(address, "?")
	if _, err := url.Parse(address); err != nil || strings.Contains(page, `\`) || path.Clean(page) != page || !strings.HasPrefix(page+"/", home+"/") {
		return ""
	}
	return address
}

// page is what a template is given.
type page[T any] struct {
	*visit
	Title string
	Data  T
}

var errRendering = errors.New("the page could not be put together")

// show writes nothing unless the whole page could be rendered.
func (v *visit) show[T any](status int, name, title string, data T) error {
	var html bytes.Buffer
	if err := templates.ExecuteTemplate(&html, name+".html", page[T]{v, title, data}); err != nil {
		return fmt.Errorf("%w: %w", errRendering, err)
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

// elsewhere is an error that sends the visitor to another page.
type elsewhere string

func (e elsewhere) Error() string { return "see " + string(e) }

// refusalOf tells whether an error's text is meant for the visitor.
func refusalOf(err error) (shown refusal, ok bool) {
	switch {
	case errors.As(err, new(store.NotFoundError)):
		return refusal{http.StatusNotFound, err.Error()}, true
	case errors.As(err, new(store.RequestError)):
		return refusal{http.StatusBadRequest, err.Error()}, true
	case errors.Is(err, store.ErrNoCatalog):
		return refusal{http.StatusConflict, err.Error()}, true
	}
	ok = errors.As(err, &shown)
	return shown, ok
}

var problemTitles = map[int]string{
	http.StatusBadRequest: "That cannot be done", http.StatusForbidden: "Not allowed", http.StatusNotFound: "Nothing here",
	http.StatusConflict: "Not ready", http.StatusTooManyRequests: "Too many requests", http.StatusServiceUnavailable: "The database is away",
}

type problem struct {
	Text string
	// Typed is a form that met a passing failure, and can be sent again.
	Typed url.Values
}

// handle turns an error into a page. The text of a server's error stays in the log.
func (c *console) handle(serve func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{w: w, r: r}
		err := serve(v)
		if address, ok := errors.AsType[elsewhere](err); ok {
			err = v.redirect(string(address))
		}
		if err == nil || r.Context().Err() != nil {
			return
		}
		shown, ok := refusalOf(err)
		if !ok {
			shown = refusal{http.StatusServiceUnavailable, "Postgres did not answer. Events wait in the stream until it is back"}
			if errors.Is(err, errRendering) {
				shown = refusal{http.StatusInternalServerError, errRendering.Error() + "; the replica's log has the cause"}
			}
			c.Log.Warn("a console request failed", "page", r.Pattern, "error", err)
		}
		p := problem{Text: shown.text}
		passing := shown.status == http.StatusServiceUnavailable || shown.status == http.StatusTooManyRequests
		if passing && v.reading() {
			v.Refresh = refreshSeconds / 6
		} else if passing {
			p.Typed = r.PostForm
		}
		if err := v.show(shown.status, "problem", cmp.Or(problemTitles[shown.status], http.StatusText(shown.status)), p); err != nil {
			http.Error(w, shown.text, shown.status)
		}
	})
}

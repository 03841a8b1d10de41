package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/session"
)

const (
	// actTimeout leaves time to answer before the server gives up on the request.
	actTimeout = 20 * time.Second
	// outcomeParam names the form whose outcome a page shows at its top.
	outcomeParam = "done"
)

// A form is a page that changes something. To add one, write a function that returns it, and give that to
// [console.form]. The function reads [visit.value], which is what was typed, or else what the link to the
// form had in its query; list such a value among the Fields, or it is gone once the form is sent. A link
// may add back, the page to return to. See [console.pauseForm] for an example.
//
// The form asks for a reason, acts once however often it is sent, and redirects to a page that shows its
// outcome. If Preview or Act returns a [store.RequestError], the form comes back with that and all that was
// typed. Every text goes through [prose], so write ids and names with [grants.Quote].
type form struct {
	Title, About, Button string
	// Danger marks what cannot be undone.
	Danger         bool
	ReasonOptional bool
	Fields         []field
	// Back is where to go afterwards, unless the link or the outcome names a page.
	Back string
	// Preview, if set, says what Act would do. Act runs only with the values that were previewed.
	Preview func(context.Context) ([]string, error)
	// Act must be safe to repeat after a failure, since the answer to a commit can be lost.
	Act func(context.Context, action.Operator) (outcome, error)
}

type outcome = session.Outcome

// field is a line of text, unless it has Options or Rows. One without a Label is hidden.
type field struct {
	Name, Label, Hint string
	// Value is the default. The Type is that of an HTML input.
	Value, Type string
	Options     []option
	Rows        int
	Optional    bool
}

type option struct{ Value, Text string }

// formPage is a form as far as it has been filled in.
type formPage struct {
	form
	ID, Note, Problem string
	// Previewed is the digest of the values that Lines describe.
	Previewed string
	Lines     []string
}

// value returns a field of the form or the query, with plain line breaks and no space around it.
func (v *visit) value(name string) string {
	return strings.TrimSpace(strings.ReplaceAll(v.r.FormValue(name), "\r\n", "\n"))
}

// form serves a form at a path, to those who have the scope.
func (c *console) form(mux *http.ServeMux, path, scope string, build func(*visit) (form, error)) {
	handler := c.signedIn(func(v *visit) error {
		switch {
		case !v.Caller.May(scope):
			return refusal{http.StatusForbidden, "this needs a token with the scope `" + scope + "`"}
		case v.reading():
			_, err := fillIn(v.r.Context(), v, build)
			return err
		}
		return c.actOnce(v, build)
	})
	mux.Handle("GET "+path, handler)
	mux.Handle("POST "+path, handler)
}

// actOnce has every copy of a sent form end on the outcome of the first.
func (c *console) actOnce(v *visit, build func(*visit) (form, error)) error {
	key := digest(v.Caller.Name, v.r.URL.Path, v.r.Form.Encode())
	// A second click hangs up on the first, which must finish all the same.
	lasting := context.WithoutCancel(v.r.Context())
	for {
		mine, err := session.BeginForm(lasting, c.Store, key, actTimeout+c.Store.DB.Timeout)
		if err != nil {
			return err
		} else if mine {
			break
		}
		if done, err := session.OutcomeOf(v.r.Context(), c.Store, key); err != nil {
			return err
		} else if done != nil {
			return v.redirect(with(done.Next, outcomeParam, key))
		}
		if !backoff.Sleep(v.r.Context(), 100*time.Millisecond) {
			return nil
		}
	}
	ctx, cancel := context.WithTimeout(lasting, actTimeout)
	defer cancel()
	v.r = v.r.WithContext(ctx)
	done, err := fillIn(ctx, v, build)
	v.r = v.r.WithContext(lasting)
	switch recordErr := session.EndForm(lasting, c.Store, key, done); {
	case done == nil:
		return err
	case recordErr != nil:
		v.Outcome = done // No other page could tell of it.
		return recordErr
	}
	return v.redirect(with(done.Next, outcomeParam, key))
}

// fillIn acts if the form was sent complete and confirmed. If not, it shows the form and returns no outcome.
func fillIn(ctx context.Context, v *visit, build func(*visit) (form, error)) (*outcome, error) {
	f, err := build(v)
	if err != nil {
		return nil, err
	}
	p := formPage{form: f, ID: cmp.Or(v.r.PostFormValue("form"), rand.Text()), Note: v.value("note")}
	p.Back = cmp.Or(v.Back(), f.Back, home)
	values := url.Values{}
	for i := range p.Fields {
		if field := &p.Fields[i]; v.r.Form.Has(field.Name) {
			field.Value = v.value(field.Name)
		}
		values.Set(p.Fields[i].Name, p.Fields[i].Value)
	}
	previewed := digest(values.Encode())
	confirmed := !v.reading() && (f.Preview == nil || v.value("confirm") == previewed)
	missing := slices.IndexFunc(p.Fields, func(f field) bool { return f.Value == "" && f.Label != "" && !f.Optional })
	if missing >= 0 && !v.reading() {
		err = store.RequestErrorf("%q is empty, so nothing was changed", p.Fields[missing].Label)
	} else if confirmed {
		var done outcome
		if done, err = p.act(ctx, v); err == nil {
			done.Next = cmp.Or(done.Next, p.Back)
			return &done, nil
		}
	}
	if _, refused := refusalOf(err); f.Preview != nil && missing < 0 && (err == nil || refused) {
		lines, previewErr := f.Preview(ctx)
		if err = cmp.Or(err, previewErr); previewErr == nil {
			p.Lines, p.Previewed = lines, previewed
		}
	}
	return nil, p.show(v, err)
}

func (p formPage) act(ctx context.Context, v *visit) (outcome, error) {
	by := action.Operator{Name: v.Caller.Name + " (console)", Note: p.Note}
	switch {
	case !p.ReasonOptional && !strings.ContainsFunc(p.Note, func(r rune) bool { return unicode.IsGraphic(r) && !unicode.IsSpace(r) }):
		return outcome{}, store.RequestError("give a reason, for the record; nothing was changed")
	case by.Check() != nil:
		return outcome{}, store.RequestError("the reason must be text of at most 1,000 bytes, which is 250 characters or more; nothing was changed")
	}
	return p.Act(ctx, by)
}

func (p formPage) show(v *visit, err error) error {
	status := http.StatusOK
	if shown, refused := refusalOf(err); refused {
		status, p.Problem = http.StatusUnprocessableEntity, shown.text
	} else if err != nil {
		return err
	}
	return v.show(status, "form", p.Title, p)
}

func digest(parts ...string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(strings.Join(parts, "\n"))))
}

package console

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/grantworker/grantworker/internal/config"
	"github.com/grantworker/grantworker/internal/web/access"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/session"
)

const (
	cookieName      = "grantworker_console"
	sessionLifetime = 12 * time.Hour
	// The cookie outlives its session, or the console could not say that one has expired.
	cookieLifetime = 30 * 24 * time.Hour
	// endingMark begins a ticket that holds the id of a session which has yet to be ended.
	endingMark = "ending-"
	// maxAddressBytes is what proxies can be relied on to pass.
	maxAddressBytes = 2000
)

var errRateLimited = refusal{http.StatusTooManyRequests, "this token has made too many requests; try again in a moment"}

// signInProblems go by a code, so that an address cannot put words on the page.
var signInProblems = map[string]string{
	"token":   "That is not one of this service's tokens.",
	"scope":   "That token has no scope for the console.",
	"rate":    sentence(errRateLimited.text),
	"away":    "The database did not answer, so you are not signed in. Try again in a moment.",
	"expired": "Your session has expired or was ended. Sign in again to go on.",
	"unsent":  "Your session has expired or was ended, so nothing was changed. Sign in again to get back to the form.",
}

type signInForm struct{ Next, Problem string }

func mayRead(caller *access.Caller) bool {
	return caller.May(config.ScopeRead) || caller.May(config.ScopeOperate) || caller.May(config.ScopeAdjust)
}

func (v *visit) ticket() string {
	if cookie, err := v.r.Cookie(cookieName); err == nil {
		return cookie.Value
	}
	return ""
}

// setTicket removes the cookie if ticket is "". Lax lets a link from a
// support ticket open signed in, and no GET changes anything.
func (v *visit) setTicket(ticket string) {
	cookie := &http.Cookie{
		Name: cookieName, Value: ticket, Path: home, MaxAge: int(cookieLifetime.Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode,
		// The replica speaks plain HTTP, so only the browser or a proxy can tell of TLS.
		Secure: strings.HasPrefix(v.r.Header.Get("Origin"), "https:") || v.r.Header.Get("X-Forwarded-Proto") == "https",
	}
	if ticket == "" {
		cookie.MaxAge = -1
	}
	http.SetCookie(v.w, cookie)
}

// sessionID is that of the visitor's session, also while it is being ended.
func (v *visit) sessionID() (id session.ID, ending bool) {
	signed, _, _ := strings.Cut(v.ticket(), ".")
	if rest, ending := strings.CutPrefix(signed, endingMark); ending {
		return session.ID(rest), true
	}
	return session.IDOf(v.ticket()), false
}

// signedIn shows the sign-in form in place of the page, until there is a session.
func (c *console) signedIn(serve func(*visit) error) http.Handler {
	return c.handle(func(v *visit) (err error) {
		if !v.reading() && v.r.ParseForm() != nil {
			return store.RequestError("the form is too large or damaged, so nothing was changed")
		}
		caller := c.Gate.Redeem(v.ticket())
		if caller == nil || !mayRead(caller) {
			return askToSignIn(v)
		}
		if !c.Gate.Admit(v.r.Context(), caller, v.w.Header()) {
			return errRateLimited
		}
		id, ending := v.sessionID()
		if ending {
			return c.signOut(v)
		}
		if open, err := session.IsOpen(v.r.Context(), c.Store, id); err != nil {
			return err
		} else if !open {
			return askToSignIn(v)
		}
		v.Caller = caller
		if key := v.r.URL.Query().Get(outcomeParam); key != "" && store.CheckText(key) == nil {
			if v.Outcome, err = session.OutcomeOf(v.r.Context(), c.Store, key); err != nil {
				return err
			}
		}
		return serve(v)
	})
}

// askToSignIn leads back to the page afterwards, or to the form with what was typed into it.
func askToSignIn(v *visit) error {
	status, f := http.StatusOK, signInForm{Next: v.r.URL.RequestURI()}
	if !v.reading() {
		status, f.Problem = http.StatusForbidden, signInProblems["unsent"]
		if filled := v.r.URL.EscapedPath() + "?" + v.r.Form.Encode(); len(filled) <= maxAddressBytes {
			f.Next = filled
		}
	} else if v.ticket() != "" {
		f.Problem = signInProblems["expired"]
	}
	return v.show(status, "signin", "Sign in", f)
}

func signInPage(v *visit) error {
	return v.show(http.StatusOK, "signin", "Sign in", signInForm{v.r.FormValue("next"), signInProblems[v.r.FormValue("problem")]})
}

// signIn always redirects. A page that answered the form itself would stay in the
// browser's history with the token, and sign in whoever reloaded it.
func (c *console) signIn(v *visit) error {
	next := cmp.Or(local(v.r.PostFormValue("next")), home)
	fail := func(problem string) error { return v.redirect(with(home+"/sign-in?problem="+problem, "next", next)) }
	caller := c.Gate.Identify(strings.TrimSpace(v.r.PostFormValue("token")))
	switch {
	case caller == nil:
		return fail("token")
	case !mayRead(caller):
		return fail("scope")
	case !c.Gate.Admit(v.r.Context(), caller, v.w.Header()):
		return fail("rate")
	}
	ticket := caller.Ticket()
	if err := session.Open(v.r.Context(), c.Store, session.IDOf(ticket), sessionLifetime); err != nil {
		c.Log.Warn("a console sign-in failed", "error", err)
		return fail("away")
	}
	v.setTicket(ticket)
	return v.redirect(next)
}

// signOut ends the session. If Postgres is away, the browser is left with a ticket that is
// good only for ending it, and with a page that keeps trying.
func (c *console) signOut(v *visit) error {
	caller := c.Gate.Redeem(v.ticket())
	id, _ := v.sessionID()
	if caller == nil || session.Close(v.r.Context(), c.Store, id) == nil {
		v.setTicket("")
		return v.redirect(home)
	}
	v.setTicket(caller.Sign(endingMark + string(id)))
	if !v.reading() {
		return v.redirect(home)
	}
	return refusal{http.StatusServiceUnavailable,
		"this browser is signed out, but the session cannot be ended until Postgres is back. Leave this page open to have that done"}
}

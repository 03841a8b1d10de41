package console

import (
	"net/http"
	"strings"
	"time"

	"github.com/grantworker/grantworker/internal/config"
	"github.com/grantworker/grantworker/internal/web/access"
	"github.com/grantworker/grantworker/store/session"
)

const (
	cookieName      = "grantworker_console"
	sessionLifetime = 12 * time.Hour
)

var errRateLimited = refusal{http.StatusTooManyRequests, "this token has made too many requests; try again in a moment"}

type signInForm struct{ Next, Problem string }

func mayRead(caller *access.Caller) bool {
	return caller.May(config.ScopeRead) || caller.May(config.ScopeOperate)
}

func (v *visit) ticket() string {
	if cookie, err := v.r.Cookie(cookieName); err == nil {
		return cookie.Value
	}
	return ""
}

// setTicket removes the cookie if lifetime is negative. Lax lets a link from a
// support ticket open signed in, and no GET changes anything.
func (v *visit) setTicket(ticket string, lifetime time.Duration) {
	http.SetCookie(v.w, &http.Cookie{
		Name: cookieName, Value: ticket, Path: home, MaxAge: int(lifetime.Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode,
		// The replica speaks plain HTTP, so only the browser or a proxy can tell of TLS.
		Secure: strings.HasPrefix(v.r.Header.Get("Origin"), "https:") || v.r.Header.Get("X-Forwarded-Proto") == "https",
	})
}

// signedIn shows the sign-in form in place of the page, until there is a
// session. Anything but reading needs the scope operate.
func (c *console) signedIn(serve func(*visit) error) http.Handler {
	return c.handle(func(v *visit) (err error) {
		caller, open := c.Gate.Redeem(v.ticket()), false
		if caller != nil && mayRead(caller) {
			if !c.Gate.Admit(v.r.Context(), caller, v.w.Header()) {
				return errRateLimited
			}
			if open, err = session.IsOpen(v.r.Context(), c.Store, v.ticket()); err != nil {
				return err
			}
		}
		reading := v.r.Method == http.MethodGet || v.r.Method == http.MethodHead
		switch {
		case !open && reading:
			return show(v, http.StatusOK, "signin", "Sign in", signInForm{Next: v.r.URL.RequestURI()})
		case !open:
			return show(v, http.StatusForbidden, "signin", "Sign in", signInForm{Problem: "You are signed out, so nothing was changed."})
		}
		if v.Caller = caller; !reading && !v.MayOperate() {
			return refusal{http.StatusForbidden, "this token may only read; changes need the scope operate"}
		}
		return serve(v)
	})
}

func (c *console) signIn(v *visit) error {
	next := v.r.PostFormValue("next")
	// Only to these pages, so that the form cannot lead to another site.
	if !strings.HasPrefix(next, home+"/search?") && !strings.HasPrefix(next, home+"/parked") || strings.Contains(next, `\`) {
		next = home
	}
	caller := c.Gate.Identify(strings.TrimSpace(v.r.PostFormValue("token")))
	switch {
	case caller == nil:
		return show(v, http.StatusForbidden, "signin", "Sign in", signInForm{next, "That is not one of this service's tokens."})
	case !mayRead(caller):
		return show(v, http.StatusForbidden, "signin", "Sign in", signInForm{next, "That token has neither the scope read nor operate."})
	case !c.Gate.Admit(v.r.Context(), caller, v.w.Header()):
		return errRateLimited
	}
	ticket := caller.Ticket()
	if err := session.Open(v.r.Context(), c.Store, ticket, sessionLifetime); err != nil {
		return err
	}
	v.setTicket(ticket, sessionLifetime)
	http.Redirect(v.w, v.r, next, http.StatusSeeOther)
	return nil
}

func (c *console) signOut(v *visit) error {
	v.setTicket("", -time.Second)
	if c.Gate.Redeem(v.ticket()) != nil {
		if err := session.Close(v.r.Context(), c.Store, v.ticket()); err != nil {
			return err
		}
	}
	http.Redirect(v.w, v.r, home, http.StatusSeeOther)
	return nil
}

// Package access decides who may call the API and the console, and how often.
package access

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/grantworker/grantworker/internal/config"
	"github.com/grantworker/grantworker/store/ratelimit"
)

// Caller is the holder of one token.
type Caller struct {
	Name     string
	Ceilings config.Ceilings
	scopes   []string
	digest   [sha256.Size]byte
	limitKey string
}

// May reports whether the caller has the scope.
func (c *Caller) May(scope string) bool {
	return slices.Contains(c.scopes, scope) || strings.HasPrefix(scope, config.ScopeSend) && slices.Contains(c.scopes, config.ScopeSendAny)
}

// MaySend reports whether the caller may send events of any type at all.
func (c *Caller) MaySend() bool {
	return slices.ContainsFunc(c.scopes, func(scope string) bool { return strings.HasPrefix(scope, config.ScopeSend) })
}

// Gate knows the tokens. It is safe for concurrent use.
type Gate struct {
	callers []Caller
	limiter *ratelimit.Limiter
	policy  ratelimit.Policy
}

// NewGate allows each name perSecond requests. Tokens may share a name, so
// that one can be replaced without a gap.
func NewGate(tokens config.Tokens, limiter *ratelimit.Limiter, perSecond int) *Gate {
	g := &Gate{limiter: limiter, policy: ratelimit.PerSecond(perSecond)}
	for _, t := range tokens {
		// With the policy in the key, replicas may disagree about it during a rollout.
		key := "http:" + t.Name + ":" + g.policy.String()
		g.callers = append(g.callers, Caller{t.Name, t.Ceilings, t.Scopes, sha256.Sum256([]byte(t.Token)), key})
	}
	return g
}

// Identify returns the token's holder, or nil. The time it takes says nothing of the tokens.
func (g *Gate) Identify(token string) (caller *Caller) {
	digest := sha256.Sum256([]byte(token))
	for i := range g.callers {
		if subtle.ConstantTimeCompare(digest[:], g.callers[i].digest[:]) == 1 {
			caller = &g.callers[i]
		}
	}
	return caller
}

// Admit counts a request against the caller's limit. If that is used up, it
// sets Retry-After and reports false.
func (g *Gate) Admit(ctx context.Context, caller *Caller, response http.Header) bool {
	// The limiter is local while Redis is away, so an error means that the caller has gone.
	got, _ := g.limiter.Try(ctx, caller.limitKey, g.policy, 1)
	if !got.Allowed {
		response.Set("Retry-After", strconv.Itoa(max(1, int(math.Ceil(got.RetryAfter.Seconds())))))
	}
	return got.Allowed
}

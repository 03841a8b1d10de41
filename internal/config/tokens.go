package config

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/grantworker/grantworker/grants"
)

// The scopes of API tokens. ScopeSend is followed by an event type.
const (
	ScopeRead    = "read"
	ScopeSpend   = "spend"
	ScopeBuy     = "buy"
	ScopeOperate = "operate"
	ScopeAdjust  = "adjust"
	ScopePrivacy = "privacy"
	ScopeSend    = "send:"
	// ScopeSendAny covers every type. Only dev's token has it; GRANT_API_TOKENS refuses it.
	ScopeSendAny = ScopeSend + "*"
)

// Token lets one named caller use the API or the console.
type Token struct {
	Name     string   `json:"name"`
	Token    Secret   `json:"token"`
	Scopes   []string `json:"scopes"`
	Ceilings Ceilings `json:"ceilings"`
}

// The actions of the scope adjust.
const (
	Give      = "give"
	Take      = "take"
	Revoke    = "revoke"
	Reinstate = "reinstate"
)

// defaultCeiling is low, so that a slip or a stolen token does little harm.
const defaultCeiling = 100

// Ceilings are the most units that each action may move at a time.
type Ceilings map[string]int64

// Of returns an action's ceiling, which has a default.
func (c Ceilings) Of(action string) int64 {
	if units, set := c[action]; set {
		return units
	}
	return defaultCeiling
}

// Tokens is the value of GRANT_API_TOKENS.
type Tokens []Token

// EnvDecode implements envconfig's decoder. Its errors never quote a token.
func (ts *Tokens) EnvDecode(value string) error {
	if value == "" {
		return nil
	}
	if json.Unmarshal([]byte(value), (*[]Token)(ts), json.RejectUnknownMembers(true)) != nil {
		return errors.New(`must be JSON of the form [{"name":"shop","token":"…","scopes":["read"]}]`)
	}
	var mistakes []string
	for i, t := range *ts {
		note := func(problem string) { mistakes = append(mistakes, fmt.Sprintf("entry %d: %s", i+1, problem)) }
		if err := grants.CheckName("name", t.Name); err != nil {
			note(err.Error())
		}
		if t.Token == "" || strings.ContainsFunc(string(t.Token), func(r rune) bool { return r <= ' ' || r > '~' }) {
			note("token must be printable ASCII without spaces; make one with `openssl rand -hex 24`")
		}
		if slices.ContainsFunc((*ts)[:i], func(other Token) bool { return other.Token == t.Token }) {
			note("token is the same as an earlier one")
		}
		if len(t.Scopes) == 0 {
			note("scopes is empty")
		}
		for _, action := range slices.Sorted(maps.Keys(t.Ceilings)) {
			if !slices.Contains([]string{Give, Take, Revoke, Reinstate}, action) || t.Ceilings[action] < 0 {
				note(fmt.Sprintf("ceiling %q must be for give, take, revoke or reinstate, and at least 0", action))
			}
		}
		for _, scope := range t.Scopes {
			if !validScope(scope) {
				note(fmt.Sprintf("scope %q is none of read, spend, buy, operate, adjust, privacy and send:<type>", scope))
			}
		}
	}
	if len(mistakes) > 0 {
		return errors.New(strings.Join(mistakes, "; "))
	}
	return nil
}

func validScope(scope string) bool {
	if typ, ok := strings.CutPrefix(scope, ScopeSend); ok {
		return grants.CheckName("", typ) == nil
	}
	return slices.Contains([]string{ScopeRead, ScopeSpend, ScopeBuy, ScopeOperate, ScopeAdjust, ScopePrivacy}, scope)
}

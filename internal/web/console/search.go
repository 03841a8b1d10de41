package console

import (
	"net/http"
	"slices"
	"strings"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/internal/operate"
)

type findings struct {
	Found []operate.Explanation
	// All means that the longest timelines were asked for.
	All bool
}

// search tries the text as a user and as an id of every source, since the same
// number can be an order, a user and a message.
func (c *console) search(v *visit) error {
	v.Query = strings.TrimSpace(v.r.FormValue("q"))
	if v.Query == "" {
		http.Redirect(v.w, v.r, home, http.StatusSeeOther)
		return nil
	}
	questions := []operate.Question{{UID: v.Query}}
	for _, source := range slices.Concat(catalog.BuiltInSources(), c.Store.KnownRules().Catalog.Sources) {
		if source.Number != grants.SourceRegistration { // which is part of its user's story
			questions = append(questions, operate.Question{Source: source.Name, ID: v.Query})
		}
	}
	questions = slices.DeleteFunc(questions, func(q operate.Question) bool { return q.Validate() != nil })
	if len(questions) == 0 {
		return refusal{http.StatusBadRequest, grants.CheckOrderID("what you searched for", v.Query).Error()}
	}
	f := findings{All: v.r.FormValue("all") != ""}
	for _, q := range questions {
		if f.All {
			q.Limit = operate.MaxLimit
		}
		e, err := operate.Explain(v.r.Context(), c.Store, q)
		if err != nil {
			return err
		}
		if e.Known {
			f.Found = append(f.Found, e)
		}
	}
	return show(v, http.StatusOK, "search", "Search for "+v.Query, f)
}

package publisher

import (
	"context"
	"fmt"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/internal/files/eventfile"
	"github.com/grantworker/grantworker/store/report"
)

// markedOrders maps an order to the id under which the first release granted it. That release left
// a table's text mark on an id, as in "`A1001", so the same file now seems to name a new order.
type markedOrders map[grants.Boundary]string

// grantedTwin says, in a sentence, that the event's order was granted under its marked id.
func (m markedOrders) grantedTwin(rules *catalog.Rules, e *grants.Event) string {
	id := m[rules.Boundary(e)]
	if id == "" {
		return ""
	}
	return fmt.Sprintf("the order was granted as %s, with a table's text mark; leave it out, or `grantworker revoke` that one first", grants.Quote(id))
}

// checkMarked stops a file that would grant such an order again. A plain send, which otherwise
// does without the database, asks it only about a file that has such marks.
func (j *job) checkMarked(ctx context.Context, set *eventfile.Set) error {
	switch {
	case j.rules != nil:
	case !set.MarkedIDs:
		return nil
	case j.config.DatabaseURL == "":
		return fmt.Errorf("%s has order ids with a text mark, under which an earlier release may have granted them, so nothing was done; "+
			"set GRANT_DATABASE_URL, for which a read-only role will do, to have that checked", set.Name)
	default:
		if err := j.readRules(ctx); err != nil {
			return fmt.Errorf("check whether the orders of %s were granted with their text marks: %w", set.Name, err)
		}
	}
	marked, err := report.MarkedOrders(ctx, j.store)
	if len(marked) == 0 || err != nil {
		return err
	}
	for raw := range set.All() {
		if twin := markedOrders(marked).grantedTwin(j.rules, new(raw.Event())); twin != "" {
			return fmt.Errorf("%s. Nothing was done; `publisher reconcile` lists all such orders", set.Describe(eventfile.Problem{Row: raw.Row, Text: twin}))
		}
	}
	return nil
}

package publisher

import (
	"context"
	"fmt"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/internal/files/eventfile"
	"github.com/grantworker/grantworker/store/report"
)

// markedOrders are those of [report.MarkedOrders]. The first release left a table's text
// mark on an id, so the file that it granted them from now names other orders.
type markedOrders map[grants.Boundary]string

// twin says, in a sentence, that the event's order was granted under its marked id.
func (m markedOrders) twin(rules *catalog.Rules, e *grants.Event) string {
	id := m[rules.Boundary(e)]
	if id == "" {
		return ""
	}
	return fmt.Sprintf("the order was granted as %s, with a table's text mark; leave it out, or `grantworker revoke` that one first", grants.Quote(id))
}

// checkMarked stops a file that would grant such an order again, if there is a database to ask.
func (j *job) checkMarked(ctx context.Context, set *eventfile.Set) error {
	if j.rules == nil {
		return nil
	}
	marked, err := report.MarkedOrders(ctx, j.store)
	if len(marked) == 0 || err != nil {
		return err
	}
	for entry := range set.All() {
		if twin := markedOrders(marked).twin(j.rules, new(entry.Event())); twin != "" {
			return fmt.Errorf("%s. Nothing was done; `publisher reconcile` lists all such orders", set.Describe(eventfile.Problem{Row: entry.Row, Text: twin}))
		}
	}
	return nil
}

package eventfile

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/files/table"
)

// envelope says how to take an event out of what a queue or a log has put around it.
// It returns nil if there is none inside.
func envelope(text jsontext.Value) error {
	const out = "; take it out first: jq -c '%s'"
	switch steps, found := findEvent(text, 0); {
	case !found || len(steps) == 0:
		return nil
	case steps[0] == "fromjson":
		return fmt.Errorf("the event is inside a string"+out, strings.Join(steps, " | "))
	default:
		return fmt.Errorf("the event is inside %s"+out, strings.TrimPrefix(steps[0], "."), strings.Join(steps, " | "))
	}
}

// findEvent returns the steps by which jq reaches an object that has an event's fields.
func findEvent(value jsontext.Value, depth int) (steps []string, found bool) {
	if depth > maxDepth {
		return nil, false
	}
	if value.Kind() == '"' {
		steps, found = findEvent([]byte(textOf(value)), depth+1)
		return append([]string{"fromjson"}, steps...), found
	}
	fields := map[string]bool{}
	for name, member := range members(value) {
		if steps, found = findEvent(member, depth+1); found {
			return append([]string{"." + grants.Quote(name)}, steps...), true
		}
		fields[grants.FieldName(name)] = true
	}
	delete(fields, "")
	return nil, len(fields) > 1 && (fields["uid"] || fields["order_id"] || fields["author_uid"])
}

// withAdvice adds the way out to the faults that a wrong or missing type causes.
func withAdvice(e *grants.Event, err error) error {
	field, ok := errors.AsType[*grants.FieldError](err)
	switch {
	case ok && field.Field == "type" && e.Type == `""`:
		return errors.New("type is missing; add it, or give --type")
	case TypeName(e.Type) != e.Type:
		return fmt.Errorf("type is %s; write it in lower case", grants.Quote(e.Type))
	case ok && field.Field == "id" && !builtIn(e.Type):
		return fmt.Errorf("%w (the type %s is not built in, so it is read as a source that the catalog declares)", err, grants.Quote(e.Type))
	}
	return err
}

// locate names the column of a field's fault, where the field's name does not.
func (r *rowReader) locate(e *grants.Event, err error) error {
	fault, ok := errors.AsType[*grants.FieldError](err)
	if !ok {
		return err
	}
	field, at := fault.Field, r.Column(fault.Field)
	if field == "item_id" && at < 0 {
		at = r.Column("sku")
	}
	switch {
	case at < 0:
		return fmt.Errorf("%w (no column is read as %s; give --map %[2]s=COLUMN)", err, field)
	case field == "type":
		return fmt.Errorf("%w (to choose rows, give --where %s; to ignore the column, give --map type=)", err, table.ShellWord(r.Header[at]+"=VALUE"))
	case field == "item_id" && e.NamesItems() && strings.Contains(fault.Problem, "whole number"):
		return fmt.Errorf("column %s: %w; if it holds SKUs, give --map %s", grants.Quote(r.Header[at]), err, table.ShellWord("sku="+r.Header[at]))
	case field == "item_id" && e.Amends() && strings.Contains(fault.Problem, "whole number"):
		return fmt.Errorf("%w (if the column %s holds SKUs, give --map %s; if every refund is for its whole order, give --map item_id=)",
			err, grants.Quote(r.Header[at]), table.ShellWord("sku="+r.Header[at]))
	case e.Amends() && slices.Contains([]string{"item_id", "sku", "quantity", "amount", "source"}, field):
		return fmt.Errorf("%w (to ignore the column %s, give --map %s=)", err, grants.Quote(r.Header[at]), field)
	case r.Header[at] != field:
		return fmt.Errorf("column %s: %w", grants.Quote(r.Header[at]), err)
	}
	return err
}

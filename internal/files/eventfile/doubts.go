package eventfile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/fieldhint"
	"github.com/grantworker/grantworker/internal/files/table"
)

// doubts gathers the reasons to think that a column which is not read would change what is
// granted, such as a status that is "failed" in some rows.
// They stop the whole file, since no single row is at fault.
type doubts struct {
	watched []*watcher
	// columns is what the header alone calls into doubt.
	columns error
	// quantityMapped is whether a flag has said which column is the quantity.
	quantityMapped bool
	// names holds what is known about the members of JSON that were met so far.
	names map[string]*watcher
	// harmless has the last harmless name, in its quotes, at each place in an object. Most
	// lines have the names of the line before, and comparing is much quicker than looking in names.
	harmless [64][]byte
	// objects counts the orders in JSON, since one that lacks a member is not seen by its watcher.
	objects int
	// ambiguous counts the events in JSON that the workers will park, unless the catalog says otherwise.
	ambiguous      int
	firstAmbiguous Problem
}

// watcher looks at the values of a column, or of a member of JSON, that no field is read from
// although its name suggests that it matters.
type watcher struct {
	name   string
	topics fieldhint.Topic
	// orders and refunds count the values in those rows, where they may say whether one stands.
	orders, refunds tally
	// doubted is what a value has called into doubt.
	doubted fieldhint.Topic
}

// watch adds a watcher for a name, or returns nil if the name suggests no topic.
func (d *doubts) watch(name string, topics fieldhint.Topic) *watcher {
	if topics == 0 {
		return nil
	}
	d.watched = append(d.watched, &watcher{name: name, topics: topics})
	return d.watched[len(d.watched)-1]
}

// see looks at the column's value for one event, and notes any doubt that it raises.
func (u *watcher) see(e *grants.Event, value string) {
	if table.IsNull(value) {
		value = ""
	}
	// A column about refunds is no surprise beside a refund, so only a status can put that in doubt.
	values, topics := &u.orders, u.topics&fieldhint.OrderState
	if e.Amends() {
		switch values, topics = &u.refunds, u.topics&fieldhint.Status; {
		case value == "" || e.Type == grants.TypeReversal:
		case len(e.Items) > 0: // The column that is read may be the quantity that was ordered.
			u.doubted |= u.topics & fieldhint.Quantity
		case u.topics&(fieldhint.Quantity|fieldhint.Part) != 0:
			u.doubted |= fieldhint.Part
		}
	} else if !e.NamesItems() {
		return
	}
	// An empty value casts doubt only beside others: a column may be empty throughout.
	if topics != 0 && values.add(value) && u.doubted&fieldhint.OrderState == 0 {
		if value != "" && !fieldhint.OrderStands(topics, value) || len(values.counts) > 1 && values.counts[""] != nil && !fieldhint.OrderStands(topics, "") {
			u.doubted |= topics
		}
	}
}

// asError returns all the doubts as one error, with the flags that settle each.
func (d *doubts) asError(s *Set) error {
	what, errs := "column", []error{d.columns}
	if s.header == nil {
		what = "field"
	}
	for _, u := range d.watched {
		if lacking := d.objects - u.orders.total; u.orders.total > 0 && !fieldhint.OrderStands(u.topics, "") {
			for range lacking {
				u.see(&grants.Event{Type: grants.TypePurchase}, "")
			}
		}
	}
	if d.ambiguous > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("Warning: events that may park as ambiguous: %d, such as %s. --ignore FIELD leaves a field out.",
			d.ambiguous, s.Describe(d.firstAmbiguous)))
	}
	// A filter on the status, or a quantity's --map, mostly settles the other columns too.
	statusDoubted := slices.ContainsFunc(d.watched, func(u *watcher) bool { return u.doubted&fieldhint.OrderState == fieldhint.Status })
	for _, u := range d.watched {
		say := func(format string, args ...any) {
			errs = append(errs, fmt.Errorf("%s: the %s %s %s", s.Name, what, grants.Quote(u.name), fmt.Sprintf(format, args...)))
		}
		if d.quantityMapped {
			u.doubted &^= fieldhint.Quantity
		}
		ignore := "--ignore " + table.ShellWord(u.name)
		switch {
		case u.doubted&fieldhint.Part != 0:
			say("may say that a refund is for part of its order; give %s if each is for the whole, or else --map the columns of item_id or sku, quantity and refund_id", ignore)
		case u.doubted&fieldhint.Quantity != 0:
			say("may say how many units a refund covers; give --map %s if it does, or %s if it does not", table.ShellWord("quantity="+u.name), ignore)
		case statusDoubted && u.doubted != fieldhint.Status, d.columns != nil && u.topics&fieldhint.Quantity != 0:
		case u.doubted != 0 && u.orders.counts != nil:
			say("may say whether an order stands. It has %s. Give %s with the values to take, or %s to take them all", &u.orders, u.suggestWhere(&u.orders), ignore)
		case u.doubted != 0:
			say("may say whether a refund stands. It has %s. Give %s with the values to take, or %s to take them all", &u.refunds, u.suggestWhere(&u.refunds), ignore)
		}
	}
	return errors.Join(errs...)
}

// suggestWhere suggests the values that plainly stand, if they are few.
func (u *watcher) suggestWhere(t *tally) string {
	const few = 3
	standing := slices.DeleteFunc(t.values(), func(value string) bool { return !fieldhint.OrderStands(u.doubted, value) })
	if len(standing) == 0 || len(standing) > few {
		standing = []string{"VALUE"}
	}
	return "--where " + table.ShellWord(u.name+"="+strings.Join(standing, ","))
}

// watchedColumn is a column that may call an order into doubt.
type watchedColumn struct {
	*watcher
	column int
}

// watchColumns finds the column of each condition, and then those that no flag has settled.
func (s *Set) watchColumns(rows *table.Reader) (chosen []int, watched []watchedColumn, err error) {
	for _, c := range s.opts.Where {
		column, err := rows.Find("--where", c.Column)
		if err != nil {
			return nil, nil, err
		}
		chosen = append(chosen, column)
	}
	for _, column := range rows.Unread() {
		if u := s.doubts.watch(rows.Header[column], fieldhint.Of(rows.Header[column])); u != nil {
			watched = append(watched, watchedColumn{u, column})
		}
	}
	return chosen, watched, nil
}

// watchMember returns what watches a member, or nil if it is read, ignored or does not say
// whether an order stands. Other doubts are the worker's, which knows the catalog's ignore_fields.
func (s *Set) watchMember(f *table.File, path, name string) *watcher {
	u, known := s.doubts.names[path]
	if known {
		return u
	}
	top, _, _ := strings.Cut(path, ".")
	if field := grants.FieldName(name); field == "" && !slices.ContainsFunc([]string{path, top, name}, f.Ignores) {
		u = s.doubts.watch(path, fieldhint.Of(name)&fieldhint.OrderState)
	}
	if u != nil || len(s.doubts.names) < maxNames {
		s.doubts.names[path] = u
	}
	return u
}

// mayHaveHints reports whether any name in the JSON may be one to watch. It finds names by
// looking back from each colon, which spares a clean event from being decoded twice.
func (s *Set) mayHaveHints(f *table.File, text []byte) bool {
	for place := 0; ; place++ {
		colon := bytes.IndexByte(text, ':')
		if colon < 0 {
			return false
		}
		before, harmless := text[:colon], &s.doubts.harmless[place%len(s.doubts.harmless)]
		if text = text[colon+1:]; *harmless != nil && bytes.HasSuffix(before, *harmless) {
			continue
		}
		before, isName := bytes.CutSuffix(bytes.TrimSpace(before), []byte(`"`))
		if !isName {
			continue
		}
		open := bytes.LastIndexByte(before, '"')
		name := string(before[open+1:])
		// A name with a colon or an escape is left to the decoder.
		if open < 0 || strings.Contains(name, `\`) || s.watchMember(f, name, name) != nil {
			return true
		}
		*harmless = append(append((*harmless)[:0], before[open:]...), '"')
	}
}

package eventfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/fieldhint"
	"github.com/grantworker/grantworker/internal/files/table"
)

// doubts gathers the reasons to think that what is not read would change what is granted.
// They stop the whole file, since no single row is at fault.
type doubts struct {
	watched []*unread
	// columns is what the header alone calls into doubt.
	columns error
	// quantityMapped is whether a flag has said which column is the quantity.
	quantityMapped bool
	// names holds what is known about the members of JSON that were met so far.
	names map[string]*unread
	// harmless has the last harmless name, in its quotes, at each place in an object. Most
	// lines have the names of the line before, and comparing is much quicker than looking in names.
	harmless [64][]byte
	// objects counts the orders in JSON, since one that lacks a member is not seen by its watcher.
	objects int
	// ambiguous counts the events in JSON that the workers will park, unless the catalog says otherwise.
	ambiguous      int
	firstAmbiguous Problem
}

// unread is a column, or a member of JSON, that no field is read from and whose name tells.
type unread struct {
	name   string
	topics fieldhint.Topic
	// orders and refunds count the values in those rows, where they may say whether one stands.
	orders, refunds tally
	// doubted is what a value has called into doubt.
	doubted fieldhint.Topic
}

// watch returns nil for a name that tells nothing.
func (d *doubts) watch(name string, topics fieldhint.Topic) *unread {
	if topics == 0 {
		return nil
	}
	d.watched = append(d.watched, &unread{name: name, topics: topics})
	return d.watched[len(d.watched)-1]
}

// see takes the value that goes with an event.
func (u *unread) see(e *grants.Event, value string) {
	if table.IsNull(value) {
		value = ""
	}
	// A refund is expected to speak of refunds, so only its status can tell against it.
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

// stop returns all the doubts as one error, with the flags that settle each.
func (d *doubts) stop(s *Set) error {
	what, stops := "column", []error{d.columns}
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
	statusDoubted := slices.ContainsFunc(d.watched, func(u *unread) bool { return u.doubted&fieldhint.OrderState == fieldhint.Status })
	for _, u := range d.watched {
		say := func(format string, args ...any) {
			stops = append(stops, fmt.Errorf("%s: the %s %s %s", s.Name, what, grants.Quote(u.name), fmt.Sprintf(format, args...)))
		}
		if d.quantityMapped {
			u.doubted &^= fieldhint.Quantity
		}
		ignore := "--ignore " + table.Word(u.name)
		switch {
		case u.doubted&fieldhint.Part != 0:
			say("may say that a refund is for part of its order; give %s if each is for the whole, or else --map the columns of item_id or sku, quantity and refund_id", ignore)
		case u.doubted&fieldhint.Quantity != 0:
			say("may say how many units a refund covers; give --map %s if it does, or %s if it does not", table.Word("quantity="+u.name), ignore)
		case statusDoubted && u.doubted != fieldhint.Status, d.columns != nil && u.topics&fieldhint.Quantity != 0:
		case u.doubted != 0 && u.orders.counts != nil:
			say("may say whether an order stands. It has %s. Give %s with the values to take, or %s to take them all", &u.orders, u.where(&u.orders), ignore)
		case u.doubted != 0:
			say("may say whether a refund stands. It has %s. Give %s with the values to take, or %s to take them all", &u.refunds, u.where(&u.refunds), ignore)
		}
	}
	return errors.Join(stops...)
}

// where suggests the values that plainly stand, if they are few.
func (u *unread) where(t *tally) string {
	const few = 3
	standing := slices.DeleteFunc(t.values(), func(value string) bool { return !fieldhint.OrderStands(u.doubted, value) })
	if len(standing) == 0 || len(standing) > few {
		standing = []string{"VALUE"}
	}
	return "--where " + table.Word(u.name+"="+strings.Join(standing, ","))
}

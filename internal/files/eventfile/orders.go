package eventfile

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/grantworker/grantworker/grants"
)

// part is one row of an order or a refund.
type part struct {
	*record
	event grants.Event
}

// mergeOrders makes one event of each order's rows, and of each refund's, in the place of the first.
func (s *Set) mergeOrders() {
	type place struct {
		order uint64
		index int
	}
	places := make([]place, 0, len(s.records))
	for i, r := range s.records {
		if r.inOrder && s.types[r.typ] != grants.TypeReversal {
			places = append(places, place{r.boundary, i})
		}
	}
	slices.SortFunc(places, func(a, b place) int {
		if a.order != b.order {
			return cmp.Compare(a.order, b.order)
		}
		return a.index - b.index
	})
	var parts []part
	for run := range runs(places, func(p place) uint64 { return p.order }) {
		if len(run) == 1 && !s.records[run[0].index].lacksUID {
			continue
		}
		for _, p := range run {
			r := &s.records[p.index]
			parts = append(parts, part{r, s.raw(r).Event()})
		}
		s.checkRefundIDs(parts)
		for len(parts) > 0 {
			parts = s.mergeFirst(parts)
		}
	}
}

// runs cuts rows that are sorted by the hash of their order into the rows of each.
func runs[Row any](rows []Row, hash func(Row) uint64) iter.Seq[[]Row] {
	return func(yield func([]Row) bool) {
		for n := 1; len(rows) > 0; rows, n = rows[n:], 1 {
			for n < len(rows) && hash(rows[n]) == hash(rows[0]) {
				n++
			}
			if !yield(rows[:n]) {
				return
			}
		}
	}
}

// checkRefundIDs rejects a row that may continue a refund whose id only another row gives.
func (s *Set) checkRefundIDs(parts []part) {
	named := slices.IndexFunc(parts, func(p part) bool { return p.event.RefundID != "" })
	for _, p := range parts {
		if o, _ := orderOf(&p.event); named >= 0 && p.event.Amends() && p.event.RefundID == "" && len(p.event.Items) > 0 {
			s.reject(p.record, o, "refund_id is missing, but row %d gives one for %s; give it in each row", parts[named].row, o)
		}
	}
}

// mergeFirst merges the first part's order or refund, and returns the other parts.
func (s *Set) mergeFirst(parts []part) (others []part) {
	first := parts[0]
	o, _ := orderOf(&first.event)
	var same []part
	others = parts[:0]
	for _, p := range parts {
		if other, _ := orderOf(&p.event); other == o && p.event.Type == first.event.Type && p.event.RefundID == first.event.RefundID {
			same = append(same, p)
		} else {
			others = append(others, p)
		}
	}
	if s.wholeRefund(o, same) {
		return others
	}
	// Shops' exports give the fields of the order itself in only one of its rows.
	user := same[max(slices.IndexFunc(same, func(p part) bool { return p.event.UID != "" }), 0)]
	timed := same[max(slices.IndexFunc(same, func(p part) bool { return !p.event.DeliverAt.IsZero() }), 0)]
	if user.lacksUID && s.faultyOrders[o] != 0 {
		return others // The faulty row may be the one with the user.
	}
	whole := first.event
	whole.UID, whole.DeliverAt, whole.Items, whole.Flaw = user.event.UID, timed.event.DeliverAt, nil, ""
	seen := map[grants.Line]int32{}
	for _, p := range same {
		line := p.event.Items[0]
		switch twin := seen[line]; {
		case p.dropped:
		case user.lacksUID:
			s.reject(p.record, o, "uid is missing, and no row of %s gives it", o)
		case p.event.UID != "" && p.event.UID != whole.UID:
			s.reject(p.record, o, "uid is %s, but row %d gives %s for %s; an order has one user",
				grants.Quote(p.event.UID), user.row, grants.Quote(whole.UID), o)
		case !p.event.DeliverAt.IsZero() && !p.event.DeliverAt.Equal(whole.DeliverAt):
			s.reject(p.record, o, "deliver_at is not that of row %d, for %s; an order is delivered at one time", timed.row, o)
		case !p.event.ValidUntil.Equal(whole.ValidUntil):
			s.reject(p.record, o, "valid_until is not that of row %d, for %s; it ends all of an order's consumables, so give the same in each row", first.row, o)
		case twin != 0 && s.opts.Repeats == "":
			s.reject(p.record, o, "it repeats row %d (%s, %s); give --repeated-rows sum to count both, or --repeated-rows once",
				twin, o, grants.Lines{line}.Words())
		case twin != 0 && s.opts.Repeats == Once:
			s.Repeated++
		case s.isList && whole.Items != nil:
			s.reject(p.record, o, "user %s is in row %d too, with another quantity; give each user one row", grants.Quote(whole.UID), first.row)
		default:
			seen[line] = p.row
			whole.Items = append(whole.Items, p.event.Items...)
		}
	}
	if first.dropped {
		return others
	}
	if len(whole.Items) > grants.MaxLines {
		whole.Items = grants.Sum(whole.Items)
	}
	if err := whole.Validate(); err != nil {
		s.reject(first.record, o, "with its other rows, %s is too large: %v", o, err)
	}
	if s.faultyOrders[o] == 0 {
		s.store(first.record, &whole)
		for _, p := range same[1:] {
			p.dropped = true
		}
	}
	return others
}

// wholeRefund reports whether a row names no item, which leaves nothing to merge.
// It rejects the rows of the same refund that do name one.
func (s *Set) wholeRefund(o order, same []part) bool {
	bare := slices.IndexFunc(same, func(p part) bool { return len(p.event.Items) == 0 })
	for _, p := range same {
		if bare >= 0 && len(p.event.Items) > 0 && !p.dropped {
			s.reject(p.record, o, "it names an item, but row %d of the same refund names none, which means all of %s; delete one of them", same[bare].row, o)
		}
	}
	return bare >= 0
}

// noteRefunds says how refunds are read, in a table in which some name items.
func (s *Set) noteRefunds() {
	var whole, partial, unnamed int
	for raw := range s.All() {
		if raw.Type != grants.TypeRefund {
			continue
		}
		if e := raw.Event(); len(e.Items) == 0 {
			whole++
		} else if partial++; e.RefundID == "" {
			unnamed++
		}
	}
	if whole > 0 && partial > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("Refunds that name no item are for their whole order, and the file has %d.", whole))
	}
	if unnamed > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("Warning: refunds that name items but have no refund_id: %d. Each parks unless it lists its whole order. "+
			"If a column has their ids, give --map refund_id=COLUMN.", unnamed))
	}
}

func (o order) String() string { return o.source + " " + grants.Quote(o.id) }

func (s *Set) reject(r *record, o order, format string, args ...any) {
	r.dropped = true
	s.Problems = append(s.Problems, Problem{int(r.row), fmt.Sprintf(format, args...)})
	s.noteFaultyOrder(o, int(r.row))
}

// withholdFaultyOrders drops the rest of each order that has a faulty row. Sent in
// part, the order would be settled, and its corrected whole a conflict.
func (s *Set) withholdFaultyOrders() {
	hashes := make(map[uint64]bool, len(s.faultyOrders))
	for o := range s.faultyOrders {
		hashes[s.hash(o)] = true
	}
	for i := range s.records {
		r := &s.records[i]
		if r.dropped || !r.inOrder || !hashes[r.boundary] {
			continue
		}
		e := s.raw(r).Event()
		if o, _ := orderOf(&e); s.faultyOrders[o] != 0 {
			r.dropped = true
			s.Withheld = append(s.Withheld, Problem{int(r.row), fmt.Sprintf("%s has a fault in %s %d", o, s.Unit, s.faultyOrders[o])})
		}
	}
}

// Package importing holds the rows of another system's backpack table, and what
// can be wrong with them. Package decide says what becomes of the sound ones.
package importing

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/grantworker/grantworker/grants"
)

// Row is one row of another system's backpack table.
type Row struct {
	// Number is the row's place in its file.
	Number int
	grants.Boundary
	ItemID          int64
	UID             string
	Quantity, Spent int64
	CreatedAt       time.Time
}

// Quoted names the row in a sentence, by its idempotency key.
func (r *Row) Quoted() string { return grants.Quote(r.Key(r.ItemID)) }

// SetKey takes the boundary from the row's idempotency key, which must agree
// with ItemID and UID, or a replay of the row's event would not find it.
func (r *Row) SetKey(key string) error {
	b, itemID, err := grants.ParseKey(key)
	if err != nil {
		return &grants.FieldError{Field: "idempotent", Problem: err.Error()}
	}
	r.Boundary = b
	wrong := func(problem string) error {
		return &grants.FieldError{Field: "idempotent", Problem: grants.Quote(key) + " " + problem}
	}
	switch campaign, uid, _ := strings.Cut(b.BusinessID, ":"); {
	case itemID != r.ItemID:
		return wrong("does not begin with the row's item_id")
	case b.Source == grants.SourceRegistration && b.BusinessID != r.UID:
		return wrong("is a registration's key, so it must end with the row's uid, " + grants.Quote(r.UID))
	case b.Source != grants.SourceCampaign:
		return grants.CheckOrderID("the business id in idempotent", b.BusinessID)
	case uid != r.UID || grants.CheckName("", campaign) != nil:
		return wrong("is a campaign's key, so it must end with <campaign>:<uid>, and the uid is " + grants.Quote(r.UID))
	}
	return nil
}

// File is a file of rows, and what was wrong with those that could not be read.
type File struct {
	Name     string
	Rows     []Row
	Problems Findings
}

// Arrange sorts the rows by boundary and item, and takes out those that repeat
// or contradict an earlier one. It returns how many were exact repeats.
func (f *File) Arrange() (repeats int) {
	slices.SortFunc(f.Rows, func(a, b Row) int {
		if c := a.Compare(b.Boundary); c != 0 {
			return c
		}
		return cmp.Or(cmp.Compare(a.ItemID, b.ItemID), a.Number-b.Number)
	})
	kept := f.Rows[:min(1, len(f.Rows))]
	for _, row := range f.Rows[len(kept):] {
		switch last := &kept[len(kept)-1]; {
		case row.Boundary == last.Boundary && row.UID != last.UID:
			f.Problems.Addf(TwoUsers, row.Number, "%s belongs to user %s, but row %d gives the same order or message to user %s",
				row.Quoted(), grants.Quote(row.UID), last.Number, grants.Quote(last.UID))
		case row.Boundary != last.Boundary || row.ItemID != last.ItemID:
			kept = append(kept, row)
		case row.Quantity == last.Quantity && row.Spent == last.Spent && row.CreatedAt.Equal(last.CreatedAt):
			repeats++
		default:
			f.Problems.Addf(RepeatedKey, row.Number, "%s is also the key of row %d, which says something else; keep one, or join them with a quantity",
				row.Quoted(), last.Number)
		}
	}
	f.Rows = kept
	return repeats
}

// Chunks cuts arranged rows into parts of the given size, or a little more
// where that keeps a boundary whole.
func Chunks(rows []Row, size int) iter.Seq[[]Row] {
	return func(yield func([]Row) bool) {
		for len(rows) > 0 {
			n := min(size, len(rows))
			for n < len(rows) && rows[n].Boundary == rows[n-1].Boundary {
				n++
			}
			if !yield(rows[:n]) {
				return
			}
			rows = rows[n:]
		}
	}
}

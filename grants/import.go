package grants

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"
)

// ImportRow is one row of another system's backpack table.
type ImportRow struct {
	// Number is the row's place in its file.
	Number int
	Boundary
	ItemID          int64
	UID             string
	Quantity, Spent int64
	CreatedAt       time.Time
}

// Idempotent is the row's key, as the file spelled it.
func (r *ImportRow) Idempotent() string { return r.Key(r.ItemID) }

// SetKey takes the boundary from the row's idempotency key, which must agree
// with ItemID and UID, or a replay of the row's event would not find it.
func (r *ImportRow) SetKey(key string) error {
	b, itemID, err := ParseKey(key)
	if err != nil {
		return &FieldError{"idempotent", err.Error()}
	}
	r.Boundary = b
	wrong := func(problem string) error { return &FieldError{"idempotent", Quote(key) + " " + problem} }
	switch campaign, uid, _ := strings.Cut(b.BusinessID, ":"); {
	case itemID != r.ItemID:
		return wrong("does not begin with the row's item_id")
	case b.Source == SourceRegistration && b.BusinessID != r.UID:
		return wrong("is a registration's key, so it must end with the row's uid, " + Quote(r.UID))
	case b.Source != SourceCampaign:
		return CheckID("the business id in idempotent", b.BusinessID)
	case uid != r.UID || CheckName("", campaign) != nil:
		return wrong("is a campaign's key, so it must end with <campaign>:<uid>, and the uid is " + Quote(r.UID))
	}
	return nil
}

// Import is a file of rows, and what was wrong with those that could not be read.
type Import struct {
	Name     string
	Rows     []ImportRow
	Problems Findings
}

// Arrange sorts the rows by boundary and item, and takes out those that repeat
// or contradict an earlier one. It returns how many were exact repeats.
func (f *Import) Arrange() (repeats int) {
	slices.SortFunc(f.Rows, func(a, b ImportRow) int {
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
				Quote(row.Idempotent()), Quote(row.UID), last.Number, Quote(last.UID))
		case row.Boundary != last.Boundary || row.ItemID != last.ItemID:
			kept = append(kept, row)
		case row.Quantity == last.Quantity && row.Spent == last.Spent && row.CreatedAt.Equal(last.CreatedAt):
			repeats++
		default:
			f.Problems.Addf(RepeatedKey, row.Number, "%s is also the key of row %d, which says something else; keep one, or join them with a quantity",
				Quote(row.Idempotent()), last.Number)
		}
	}
	f.Rows = kept
	return repeats
}

// ChunkImport cuts arranged rows into parts of the given size, or a little more
// where that keeps a boundary whole.
func ChunkImport(rows []ImportRow, size int) iter.Seq[[]ImportRow] {
	return func(yield func([]ImportRow) bool) {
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

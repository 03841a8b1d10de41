// Package backpackfile reads an export of another system's backpack table, or of its users' names.
package backpackfile

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/fieldhint"
	"github.com/grantworker/grantworker/grants/importing"
	"github.com/grantworker/grantworker/internal/files/table"
)

const (
	// maxRows bounds memory, since a file is checked whole.
	maxRows = 20_000_000
	// maxQuantity is far above an event's, as bundles multiply, and keeps sums in range.
	maxQuantity = 1_000_000_000
)

var fields = map[string]string{
	"uid": "uid", "userid": "uid", "itemid": "item_id", "status": "status",
	"idempotent": "idempotent", "idempotencykey": "idempotent", "idempotentkey": "idempotent",
	"createtime": "create_time", "createdat": "create_time",
	"quantity": "quantity", "qty": "quantity", "remaining": "remaining",
}

// reader knows where each field's column is.
type reader struct {
	*table.Reader
	uid, item, key, created, status, quantity, remaining int
	// undoing are the unread columns that may take a row back, such as deleted_at.
	undoing []int
}

// Read reads a path or, for "-", stdin. A row that cannot be read is among the
// import's problems; an error is for the file as a whole. The notes are for
// the person who gave the file.
func Read(ctx context.Context, path string, stdin io.Reader, opts table.Options) (file *importing.File, notes []string, err error) {
	f, err := table.Open(path, stdin, opts)
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	t, err := f.Rows(table.Layout{
		Field:    func(folded string) string { return fields[folded] },
		Required: []string{"uid", "item_id", "idempotent", "create_time", "status"},
		Instead:  map[string]string{"status": "remaining"},
	})
	if err == nil {
		err = t.CheckUnread()
	}
	if err != nil {
		return nil, nil, err
	}
	r := reader{t, t.Column("uid"), t.Column("item_id"), t.Column("idempotent"), t.Column("create_time"),
		t.Column("status"), t.Column("quantity"), t.Column("remaining"),
		slices.DeleteFunc(t.Unread(), func(column int) bool { return !fieldhint.Suggests(t.Header[column], fieldhint.Undone) })}
	file = &importing.File{Name: f.Name}
	if file.Rows, err = readRows(ctx, f, t, &file.Problems, r.read); err != nil {
		return nil, nil, err
	}
	return file, t.Notes(), nil
}

// readRows returns the rows that can be read, and adds the others to problems.
func readRows[Row any](ctx context.Context, f *table.File, t *table.Reader, problems *importing.Findings, read func(table.Row) (Row, error)) ([]Row, error) {
	// One slice that grew with the file would leave copies behind that take several times its size.
	const blockRows = 16_384
	blocks, count := [][]Row{nil}, 0
	for cells, err := range t.All() {
		if count++; count > maxRows {
			err = fmt.Errorf("%s has more than 20,000,000 rows; split it by uid, and import the parts in turn", f.Name)
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if row, err := read(cells); cells.Err != nil || err != nil {
			problems.Addf(importing.InvalidRow, cells.Number, "%v", cmp.Or(cells.Err, err))
		} else if last := len(blocks) - 1; len(blocks[last]) < blockRows {
			blocks[last] = append(blocks[last], row)
		} else {
			blocks = append(blocks, append(make([]Row, 0, blockRows), row))
		}
	}
	if len(blocks) > 1 {
		// The rows are in memory twice while they are joined. Make room for that first, and
		// collect again afterwards, or the collector would let the heap grow to match both copies.
		debug.FreeOSMemory()
		defer runtime.GC()
	}
	return slices.Concat(blocks...), nil
}

func (r reader) read(cells table.Row) (row importing.Row, err error) {
	for _, column := range r.undoing {
		if cell := cells.Cell(column); !table.IsNull(cell) && !fieldhint.OrderStands(fieldhint.Undone, cell) {
			return row, fmt.Errorf("%s is %s, so the row may no longer count; leave it out, or give --ignore %s",
				grants.Quote(r.Header[column]), grants.Quote(cell), table.ShellWord(r.Header[column]))
		}
	}
	row.Number = cells.Number
	if row.UID, err = id("uid", cells.Cell(r.uid)); err != nil {
		return row, err
	}
	if err = grants.CheckID("uid", row.UID); err != nil {
		return row, err
	}
	if row.ItemID, err = table.WholeNumber("item_id", cells.Cell(r.item)); err != nil {
		return row, err
	}
	key, err := id("idempotent", cells.Cell(r.key))
	if err != nil {
		return row, err
	}
	if err = row.SetKey(key); err != nil {
		return row, err
	}
	// Keys that were put together in a spreadsheet can hold a rounded id too.
	if _, err = table.ID("the business id in idempotent", row.BusinessID); err != nil && strings.Contains(row.BusinessID, "E+") {
		return row, err
	}
	if row.Quantity, row.Spent, err = r.amounts(cells); err != nil {
		return row, err
	}
	row.CreatedAt, err = r.LatestTime("create_time", cells.Cell(r.created))
	return row, err
}

// id returns a copy, so that the rest of the line is not kept in memory.
func id(field, cell string) (string, error) {
	text, err := table.ID(field, cell)
	return strings.Clone(text), err
}

func (r reader) amounts(cells table.Row) (quantity, spent int64, err error) {
	if quantity, err = optional("quantity", cells.Cell(r.quantity), 1); err != nil {
		return 0, 0, err
	}
	remaining, err := optional("remaining", cells.Cell(r.remaining), -1)
	if err != nil {
		return 0, 0, err
	}
	status, err := optional("status", cells.Cell(r.status), -1)
	switch {
	case err != nil || status > 1 || status < 0 && remaining < 0:
		return 0, 0, fmt.Errorf("status %s must be 0 (unspent) or 1 (spent)", grants.Quote(cells.Cell(r.status)))
	case quantity < 1 || quantity > maxQuantity:
		return 0, 0, fmt.Errorf("quantity is %d; it must be from 1 to 1,000,000,000", quantity)
	case remaining > quantity:
		return 0, 0, fmt.Errorf("remaining is %d, which is more than the quantity, %d", remaining, quantity)
	case remaining > 0 && status == 1:
		return 0, 0, fmt.Errorf("status 1 means spent, but remaining is %d; correct one, or ignore the status with --map status=", remaining)
	case remaining >= 0:
		return quantity, quantity - remaining, nil
	}
	return quantity, quantity * status, nil
}

func optional(field, cell string, absent int64) (int64, error) {
	if table.IsNull(cell) {
		return absent, nil
	}
	return table.WholeNumber(field, cell)
}

package backpackfile

import (
	"context"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/importing"
	"github.com/grantworker/grantworker/internal/files/table"
)

var nameFields = map[string]string{"uid": "uid", "userid": "uid", "name": "name", "username": "name", "nickname": "name"}

// ReadNames is [Read] for a table of users and their names.
func ReadNames(ctx context.Context, path string, stdin io.Reader, opts table.Options) (file *importing.NameFile, notes []string, err error) {
	f, err := table.Open(path, stdin, opts)
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	t, err := f.Rows(table.Layout{Field: func(folded string) string { return nameFields[folded] }, Required: []string{"uid", "name"}})
	if err != nil {
		return nil, nil, err
	}
	file = &importing.NameFile{Name: f.Name}
	uids, names := t.Column("uid"), t.Column("name")
	file.Rows, err = readRows(ctx, f, t, &file.Problems, func(cells table.Row) (row importing.NameRow, err error) {
		if row.Number = cells.Number; !table.IsNull(cells.Cell(names)) {
			row.Name = strings.Clone(cells.Cell(names))
		}
		if strings.ContainsRune(row.Name, utf8.RuneError) || row.Name == "#NAME?" {
			return row, fmt.Errorf("name %s was garbled by a wrong encoding or by a spreadsheet; export the file again", grants.Quote(row.Name))
		}
		if row.UID, err = id("uid", cells.Cell(uids)); err != nil {
			return row, err
		}
		return row, grants.CheckID("uid", row.UID)
	})
	return file, t.Notes(), err
}

package store

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/store/internal/pg"
)

var (
	// ErrNotMigrated means that the schema is missing or too old.
	ErrNotMigrated = pg.ErrNotMigrated
	// ErrOldPostgres means that the server cannot run the store's statements.
	ErrOldPostgres = fmt.Errorf("grantworker needs Postgres %d or later", minimumPostgres)
	// ErrNoCatalog means that no catalog was ever applied.
	ErrNoCatalog = pg.ErrNoCatalog
	// ErrBusy means that a request waited too long for its turn. It may be sent again.
	ErrBusy = errors.New("other transactions kept the request waiting")
)

// maxTextBytes bounds what an operator types: a name, a note, a filter.
const maxTextBytes = 1000

// RequestError is a request that cannot be met as it stands, as opposed to a
// failure. Nothing was changed.
type RequestError string

func (e RequestError) Error() string { return string(e) }

// RequestErrorf formats a [RequestError].
func RequestErrorf(format string, args ...any) error {
	return RequestError(fmt.Sprintf(format, args...))
}

// NotFoundError is a request about something that does not exist. Nothing was changed.
type NotFoundError string

func (e NotFoundError) Error() string { return string(e) }

// CheckText refuses what Postgres cannot take as text.
func CheckText(texts ...string) error {
	for _, text := range texts {
		if len(text) > maxTextBytes || !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
			return RequestErrorf("%s must be UTF-8 text of at most 1,000 bytes", grants.Quote(text))
		}
	}
	return nil
}

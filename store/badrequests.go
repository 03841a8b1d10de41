package store

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/grantworker/grantworker/grants"
)

// maxTextBytes bounds what an operator types: a name, a note, a filter.
const maxTextBytes = 1000

// RequestError is a request that cannot be met as it stands, as opposed to a
// failure. Nothing was changed.
type RequestError string

func (e RequestError) Error() string { return string(e) }

func requestErrorf(format string, args ...any) error {
	return RequestError(fmt.Sprintf(format, args...))
}

// NotFoundError is a request about something that does not exist. Nothing was changed.
type NotFoundError string

func (e NotFoundError) Error() string { return string(e) }

// checkText refuses what Postgres cannot take as text.
func checkText(texts ...string) error {
	for _, text := range texts {
		if len(text) > maxTextBytes || !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
			return requestErrorf("%s must be UTF-8 text of at most 1,000 bytes", grants.Quote(text))
		}
	}
	return nil
}

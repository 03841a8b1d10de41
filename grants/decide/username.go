package decide

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/grantworker/grantworker/grants"
)

// maxNameLength is the longest user name, in characters (code points,
// after composing accents).
const maxNameLength = 32

// UserName is a name that a user wants.
type UserName struct {
	UID  string
	Name string
	// Key is what must be unique. Names that differ only in case, Unicode form,
	// spacing or invisible characters share it.
	Key string
}

// NewUserName tidies a name and derives its key, or says why it cannot be used.
func NewUserName(uid, name string) (UserName, error) {
	refuse := func(problem string) (UserName, error) {
		return UserName{}, &grants.FieldError{Field: "name", Problem: problem}
	}
	const tooLong = "has more than 32 characters"
	if len(name) > 32*maxNameLength {
		return refuse(tooLong)
	}
	if !utf8.ValidString(name) || strings.ContainsFunc(strings.TrimSpace(name), isControl) {
		return refuse("holds a control character")
	}
	name = singleSpaced(norm.NFC.String(name))
	if utf8.RuneCountInString(name) > maxNameLength {
		return refuse(tooLong)
	}
	key := norm.NFKD.String(strings.Map(dropInvisible, name))
	key = singleSpaced(norm.NFKC.String(cases.Fold().String(key)))
	if key == "" {
		return refuse("has no visible character")
	}
	return UserName{uid, name, key}, nil
}

func singleSpaced(s string) string { return strings.Join(strings.Fields(s), " ") }

// isControl includes the marks that reverse the text around a name.
func isControl(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

func dropInvisible(r rune) rune {
	if r >= utf8.RuneSelf && unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
		return -1
	}
	return r
}

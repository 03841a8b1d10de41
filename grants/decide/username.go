package decide

import (
	"slices"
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
	// spacing, or blank or invisible characters share it. Keys are stored, so a
	// change to how they are derived, or to Go's edition of Unicode, needs a migration.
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
	key := norm.NFKD.String(whatShows(name))
	key = singleSpaced(norm.NFKC.String(cases.Fold().String(key)))
	if key == "" {
		return refuse("has no visible character")
	}
	return UserName{uid, name, key}, nil
}

func singleSpaced(s string) string { return strings.Join(strings.Fields(s), " ") }

// isControl includes the marks that reverse the text around a name.
func isControl(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

// whatShows drops invisible characters and the marks that have nothing to sit on,
// and turns blanks into the spaces that they look like.
func whatShows(name string) string {
	shown := make([]rune, 0, len(name))
	for _, r := range name {
		switch {
		case r < utf8.RuneSelf:
			shown = append(shown, r)
		case strings.ContainsRune(blanks, r):
			shown = append(shown, ' ')
		case isInvisible(r):
		case unicode.IsMark(r) && (len(shown) == 0 || shown[len(shown)-1] == ' '):
		default:
			shown = append(shown, r)
		}
	}
	return string(shown)
}

// Unicode files these as symbols, letters or marks, and no property says that they show nothing.
const (
	// The empty Braille cell, the half fill space, the null notehead and the two hieroglyphic blanks.
	blanks = "\u2800\u303f\U0001d159\U00013441\U00013442"
	// The stand-in for an embedded object and the Khitan filler.
	fillers = "\ufffc\U00016fe4"
)

// isInvisible includes the Hangul fillers, which are default ignorable.
func isInvisible(r rune) bool {
	return strings.ContainsRune(fillers, r) ||
		unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point, unicode.Noncharacter_Code_Point)
}

// Readings returns what pasted text may stand for, from the most literal to the barest. An id
// may itself begin or end with something that does not show, as an emoji's selector does.
func Readings(pasted string) (readings []string) {
	stray := func(r rune) bool { return unicode.IsSpace(r) || unicode.In(r, unicode.Cc, unicode.Cf) }
	unseen := func(r rune) bool { return stray(r) || isInvisible(r) || strings.ContainsRune(blanks, r) }
	for _, around := range []func(rune) bool{unicode.IsSpace, stray, unseen} {
		if text := strings.TrimFunc(pasted, around); text != "" {
			readings = append(readings, text)
		}
	}
	return slices.Compact(readings)
}

package operate

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// Printable escapes whatever could move a terminal's cursor, start a line or
// turn the text around, and leaves the rest as it is.
func Printable(s string) string {
	var out strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if strconv.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteToASCII(s[:size]), `"`))
		}
		s = s[size:]
	}
	return out.String()
}

// Clock writes a time in UTC, so that people in different zones can compare notes.
func Clock(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

// Number writes a number with thousands separators.
func Number(n int64) string { return message.NewPrinter(language.English).Sprint(n) }

// Count writes "1 event" or "1,200 events".
func Count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%s %s", Number(n), noun)
}

// Items writes lines as "2 × Gem (item 10)", and leaves out empty lines.
func Items(rules *catalog.Rules, lines []grants.Line) string {
	var words []string
	for _, line := range lines {
		if line.ItemID == 0 && line.SKU != "" {
			words = append(words, Number(line.Quantity)+" × SKU "+grants.Quote(line.SKU))
		} else if line.Quantity > 0 {
			words = append(words, Number(line.Quantity)+" × "+ItemName(rules, line.ItemID))
		}
	}
	return cmp.Or(strings.Join(words, " and "), "nothing")
}

// ItemName is an item's name and id, or its id alone if the catalog lacks it.
func ItemName(rules *catalog.Rules, id int64) string {
	if item := rules.Item(id); item != nil {
		return fmt.Sprintf("%s (item %d)", item.Name, id)
	}
	return fmt.Sprintf("item %d", id)
}

// capital is for sentences that start with one of this package's own words.
func capital(s string) string { return strings.ToUpper(s[:1]) + s[1:] }

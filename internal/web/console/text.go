package console

import (
	"cmp"
	"html/template"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/operate"
)

// exact shows an id or a name as it is, so that it can be copied back. The stylesheet keeps its
// spaces, and keeps its direction from the text around it. Hovering spells out what cannot be seen.
func exact(text string) template.HTML {
	attributes := `class="exact"`
	if spelled := operate.Printable(text); spelled != text {
		attributes = `class="exact unseen" title="` + template.HTMLEscapeString(spelled) + `"`
	}
	return template.HTML("<bdi " + attributes + ">" + template.HTMLEscapeString(legible(text)) + "</bdi>")
}

// legible escapes only what a page cannot hold: control characters other than tabs
// and line breaks, and bytes that are not UTF-8.
func legible(text string) string {
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsControl(r) && !strings.ContainsRune("\t\r\n", r) || r == utf8.RuneError && size == 1 {
			out.WriteString(operate.Printable(text[:size]))
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

// prose shows a sentence that was written for a terminal. What [grants.Quote] has escaped
// in it goes through [exact], and what is in backticks is set as code.
func prose(text string) template.HTML {
	var out strings.Builder
	for {
		start := strings.IndexAny(text, "\"`")
		if start < 0 {
			return template.HTML(out.String() + template.HTMLEscapeString(legible(text)))
		}
		out.WriteString(template.HTMLEscapeString(legible(text[:start])))
		quoted, _ := strconv.QuotedPrefix(text[start:]) // "" for a quotation mark that is never closed
		switch inner, err := strconv.Unquote(quoted); {
		case err != nil:
			quoted = text[start : start+1]
			out.WriteString(template.HTMLEscapeString(quoted))
		case quoted[0] == '`':
			out.WriteString("<code>" + template.HTMLEscapeString(legible(inner)) + "</code>")
		default:
			out.WriteString(`<span class="quoted">"` + string(exact(inner)) + `"</span>`)
		}
		text = text[start+len(quoted):]
	}
}

// sentence makes one of a phrase.
func sentence(phrase string) string {
	if phrase == "" {
		return ""
	}
	first, size := utf8.DecodeRuneInString(phrase)
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(phrase[size:], ".") + "."
}

var reasonWords = map[grants.Reason]string{
	grants.Malformed: "unreadable", grants.Conflict: "id used twice", grants.Blocked: "over a limit",
	grants.Ambiguous: "unclear field", grants.Failed: "database error", grants.Early: "came too early",
}

// words names a reason for people who do not know its code.
func words(reason grants.Reason) string {
	return cmp.Or(reasonWords[reason], strings.ReplaceAll(string(reason), "_", " "))
}

// span says roughly how long it is from one time to another.
func span(from, to time.Time) string {
	switch d := max(to.Sub(from), 0); {
	case d < 2*time.Minute:
		return operate.Count(int64(d.Seconds()), "second")
	case d < 2*time.Hour:
		return operate.Count(int64(d.Minutes()), "minute")
	case d < 48*time.Hour:
		return operate.Count(int64(d.Hours()), "hour")
	default:
		return operate.Count(int64(d.Hours()/24), "day")
	}
}

package erasure

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/grantworker/grantworker/grants"
)

// Gone stands where a name was.
const Gone = "erased"

// shortNumber is the most digits of a uid that could as well be any other number.
const shortNumber = 4

var (
	// These match the text that comes just before a value.
	userKey   = regexp.MustCompile(`(?i)(uid|user|player|author|liker)(_?id)?s?\W{1,6}$`)
	nameKey   = regexp.MustCompile(`(?i)(name|nick)\W{1,6}$`)
	numberKey = regexp.MustCompile(`(?i)(item_?id|order_?id|message_?id|refund_?id|quantity|qty|amount|count)"\s*:\s*"?$`)

	namedUser  = regexp.MustCompile(`(?i)(?:uid|user_?id)[\\"']*\s*[:=][\\"'\s]*([^\\"',&}\]\s]+)`)
	quotedUser = regexp.MustCompile(`\b(?:users?|and) ("(?:\\.|[^"\\])*")`)
	flatObject = regexp.MustCompile(`\{(?:"(?:\\.|[^"\\\n])*"|[^{}])*`)
	nameMember = regexp.MustCompile(`(?i)("\w*name"\s*:\s*")(?:\\.|[^"\\\n])*`)
)

// Sentence puts pseudonyms in place of the erased users whom the sentence of a conflict names, and returns those.
func (s *Set) Sentence(text string) (hidden string, uids []string) {
	hidden = text
	for _, match := range quotedUser.FindAllStringSubmatch(text, -1) {
		if uid, err := strconv.Unquote(match[1]); err == nil && s.User(uid) != uid {
			hidden = strings.Replace(hidden, match[0], strings.TrimSuffix(match[0], match[1])+grants.Quote(s.Pseudonym(uid)), 1)
			uids = append(uids, uid)
		}
	}
	return hidden, uids
}

// NamedIn returns the erased uids that follow a field such as uid in text that may not be JSON.
func (s *Set) NamedIn(text []byte) (uids []string) {
	for _, match := range namedUser.FindAllSubmatch(text, -1) {
		if uid := string(match[1]); s.User(uid) != uid {
			uids = append(uids, uid)
		}
	}
	return uids
}

// Mentions finds some users' ids and names in free text, in one pass however many they are.
// It replaces only the mention, since other users' events may share the text.
type Mentions struct{ uids, names words }

// Mentions prepares a search.
func (s *Set) Mentions(uids, names []string) *Mentions {
	return &Mentions{newWords(uids, s.Pseudonym), newWords(names, func(string) string { return Gone })}
}

// Spellings are all the byte strings that a mention may be.
func (m *Mentions) Spellings() []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(m.uids.swaps)), maps.Keys(m.names.swaps))
}

// Within reports whether one of the uids is anywhere in the text, even as part of a word.
func (m *Mentions) Within(text string) bool {
	for at := range text {
		for _, size := range m.uids.sizes {
			if at+size <= len(text) && m.uids.swaps[text[at:at+size]] != "" {
				return true
			}
		}
	}
	return false
}

// Payload cleans bytes that were sent as events. Players choose their names, so a name counts
// only after a field for one, or in a payload that has the uid. A name beside the uid goes
// whatever it is, since the user may have had it once.
func (m *Mentions) Payload(text string) string {
	clean := m.uids.replace(text, meansUser)
	linked := clean != text
	if linked {
		clean = flatObject.ReplaceAllStringFunc(clean, func(object string) string {
			if !strings.Contains(object, grants.PseudonymPrefix) {
				return object
			}
			return nameMember.ReplaceAllString(object, "${1}"+Gone)
		})
	}
	return m.names.replace(clean, func(before, name, _ string) bool { return nameKey.MatchString(before) || linked && !isNumber(name) })
}

// Note cleans what a person wrote.
func (m *Mentions) Note(text string) string {
	return m.names.replace(m.uids.replace(text, meansUser), func(_, name, _ string) bool { return !isNumber(name) })
}

// meansUser tells a uid from a number that only equals it, and from the start of another user's id.
func meansUser(before, uid, after string) bool {
	switch {
	case userKey.MatchString(before):
		return len(after) < 2 || !strings.ContainsAny(after[:1], "-_.@|:") || !isWordByte(after[1])
	case isNumber(uid):
		return len(uid) > shortNumber && (!numberKey.MatchString(before) || strings.IndexAny(after, "-_:") == 0)
	}
	return len(uid) > 1
}

func isNumber(s string) bool { return strings.Trim(s, "0123456789") == "" }

// isWordByte leaves out other scripts, some of which put no space between words.
func isWordByte(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' }

// words are what to replace, in each way that JSON may spell them.
type words struct {
	swaps map[string]string
	// sizes are the lengths of the spellings, the longest first.
	sizes []int
}

func newWords(list []string, swap func(string) string) words {
	w := words{swaps: make(map[string]string, len(list))}
	inner := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	for _, word := range list {
		by, ascii := swap(word), inner(strconv.QuoteToASCII(word))
		for _, spelling := range []string{word, inner(strconv.Quote(word)), ascii, strings.ReplaceAll(ascii, "/", `\/`)} {
			if w.swaps[spelling] = by; !slices.Contains(w.sizes, len(spelling)) {
				w.sizes = append(w.sizes, len(spelling))
			}
		}
	}
	slices.SortFunc(w.sizes, func(a, b int) int { return b - a })
	return w
}

// replace replaces the whole words that pass a test. It passes over pseudonyms, so a second call changes nothing.
func (w words) replace(text string, meant func(before, word, after string) bool) string {
	const context = 32
	splits := func(at int) bool {
		return at == 0 || at == len(text) || !isWordByte(text[at-1]) || !isWordByte(text[at])
	}
	var out strings.Builder
	copied := 0
	for at := 0; at < len(text); at++ {
		if grants.IsPseudonym(text[at:min(at+grants.PseudonymBytes, len(text))]) {
			at += grants.PseudonymBytes - 1
			continue
		}
		for _, size := range w.sizes {
			end := at + size
			if end > len(text) || !splits(at) || !splits(end) || w.swaps[text[at:end]] == "" {
				continue
			}
			if !strings.HasPrefix(text[end:], `":`) && meant(text[max(at-context, 0):at], text[at:end], text[end:]) {
				out.WriteString(text[copied:at] + w.swaps[text[at:end]])
				copied, at = end, end-1
				break
			}
		}
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}

package catalogfile

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/grantworker/grantworker/grants"
)

// synonyms are keys that people reach for, and what the format calls them.
var synonyms = map[string]string{
	"qty": "quantity", "count": "quantity", "amount": "quantity", "id": "item_id", "item": "item_id", "item_id": "id",
	"type": "kind", "title": "name", "limit": "max_per_user", "cap": "max_per_user", "threshold": "more_than",
	"items": "contains", "contents": "contains", "cost": "price", "period": "per", "reset": "per", "resets": "per", "tz": "timezone",
	"duration": "lasts", "ttl": "lasts", "expires_in": "lasts", "expires": "valid_until", "expires_at": "valid_until", "expiry": "valid_until",
	"sale": "on_sale", "start": "from", "starts": "from", "end": "until", "ends": "until", "to": "until",
}

var (
	threeDigits = regexp.MustCompile(`^\d{3}$`)
	bare        = strings.NewReplacer("_", "", "-", "", " ", "")
)

func unknownKey(key, meant, owner string, known []string) string {
	problem := commonMistake([]byte(key))
	switch {
	case problem != "":
		return problem
	case key == "<<":
		return "merge keys (<<) are not read; write the keys out"
	case key == "optional":
		return "optional belongs on an entry of a bundle's contains; remove it here (a reward's items are each given if they can be)"
	case threeDigits.MatchString(key):
		return "a comma cuts a number in two before " + key + "; write the digits without separators"
	case meant != "":
		return fmt.Sprintf("%s has no key %s; did you mean %s?", owner, grants.Quote(key), meant)
	}
	return fmt.Sprintf("%s has no key %s; its keys are %s", owner, grants.Quote(key), strings.Join(known, ", "))
}

// nearest returns the known key that key is a typo or a synonym for, or "".
func nearest(key string, known []string) string {
	key, _, _ = strings.Cut(key, ":")
	typed := bare.Replace(strings.ToLower(key))
	for _, name := range known {
		if synonyms[key] == name || oneTypoApart(typed, bare.Replace(name)) {
			return name
		}
	}
	return ""
}

// oneTypoApart allows one letter added, dropped or changed, or two swapped.
func oneTypoApart(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return len(a) <= 1 && len(b) <= 1 || len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
}

package erasure

import (
	"strings"

	"github.com/grantworker/grantworker/grants"
)

// ContestedKey is what the set is given for a contested id, since each source has ids of its own.
func ContestedKey(source, id string) string {
	if source == grants.TypePurchase {
		return id
	}
	return source + "\n" + id
}

// ContestedIn is [Set.Contested] for an id of a source.
func (s *Set) ContestedIn(source, id string) bool {
	return s != nil && len(s.contested) > 0 && s.Contested(ContestedKey(source, id))
}

// LeadingUID returns what may be the uid in a declared source's id such as 20001:2027-01-02, or "". A user
// can have thousands of those, and they need not be in the set, since they tell whose they may be.
func LeadingUID(source, id string) string {
	if source == grants.TypePurchase || source == grants.TypeLike || !grants.UpstreamGivesIDs(source) {
		return ""
	}
	return id[:max(strings.IndexByte(id, ':'), 0)]
}

package decide

import (
	"fmt"
	"slices"

	"github.com/grantworker/grantworker/grants"
)

// Claimants holds, for each boundary, the users whose events for it are parked.
type Claimants map[grants.Boundary]map[string]bool

// Add records a claimant.
func (c Claimants) Add(b grants.Boundary, uid string) {
	if c[b] == nil {
		c[b] = map[string]bool{}
	}
	c[b][uid] = true
}

// sample returns enough of a boundary's claimants to decide a refund for uid:
// that user, if among them, and up to two others. Listing them all would be slow,
// since a reused order number can have any number of claimants and as many refunds.
func (c Claimants) sample(b grants.Boundary, uid string) []string {
	var users []string
	for user := range c[b] {
		if users = append(users, user); len(users) == 2 {
			break
		}
	}
	if c[b][uid] {
		users = append(users, uid)
	}
	slices.Sort(users)
	return users
}

// unclearOwner says why it is unclear whose order a refund means. The owner is
// the receipt's user, if there is one.
func unclearOwner(e *grants.Event, owner string, claimants []string) string {
	if owner == "" && len(claimants) > 0 && !slices.Contains(claimants, e.UID) {
		owner = claimants[0]
	}
	if !sameUser(e.UID, owner) {
		return otherUser(e, owner)
	}
	if e.UID != "" {
		return ""
	}
	for _, claimant := range claimants {
		if claimant != owner {
			return fmt.Sprintf("users %s and %s both claim %s %s, and this refund does not say whose it is; add uid",
				grants.Quote(owner), grants.Quote(claimant), e.SourceName(), grants.Quote(e.ID))
		}
	}
	return ""
}

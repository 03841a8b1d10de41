package decide

import (
	"cmp"
	"strings"

	"github.com/grantworker/grantworker/grants"
)

// Like is one user's like of one message.
type Like struct{ MessageID, LikerUID string }

// Compare gives the order of the table's key.
func (l Like) Compare(other Like) int {
	return cmp.Or(strings.Compare(l.MessageID, other.MessageID), strings.Compare(l.LikerUID, other.LikerUID))
}

// Message is what is known of a message that has not yet earned its reward.
type Message struct {
	AuthorUID string
	Likers    int64 // how many different users liked it
	LikeCount int64 // the highest like_count reported
}

// like counts a like, and rewards the author once the message is over the
// threshold. The reward's receipt answers every later like.
func (d decider) like(e *grants.Event, v *grants.Verdict) {
	stored, added := d.facts.Messages[e.ID], d.plan.Messages[e.ID]
	if author := cmp.Or(stored.AuthorUID, added.AuthorUID, e.UID); author != e.UID {
		park(v, grants.Conflict, otherUser(e, author))
		return
	}
	like := Like{e.ID, e.LikerUID}
	newLiker := e.LikerUID != "" && !grants.IsPseudonym(e.LikerUID) && !d.facts.Liked[like] && !d.plan.Likes[like]
	highest := max(stored.LikeCount, added.LikeCount)
	newMessage := stored.AuthorUID == "" && added.AuthorUID == ""
	if newLiker {
		added.Likers++
	}
	added.AuthorUID, added.LikeCount = e.UID, max(highest, e.LikeCount)

	switch {
	case max(stored.Likers+added.Likers, added.LikeCount) > d.rules.Catalog.Rewards.Like.MoreThan:
		if d.reward(e, v); v.Outcome == grants.Parked {
			return
		}
	case newLiker || newMessage || e.LikeCount > highest:
		v.Outcome = grants.Counted
	default:
		v.Outcome = grants.Duplicate
		return
	}
	d.plan.Messages[e.ID] = added
	if newLiker {
		d.plan.Likes[like] = true
	}
}

func (n *Needs) addLike(e *grants.Event) {
	if e.Type != grants.TypeLike {
		return
	}
	if n.Messages = append(n.Messages, e.ID); e.LikerUID != "" {
		n.Likes = append(n.Likes, Like{e.ID, e.LikerUID})
	}
}

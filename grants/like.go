package grants

import "cmp"

// like counts a like, and rewards the author once the message is over the
// threshold. The reward's receipt answers every later like.
func (d decider) like(e *Event, v *Verdict) {
	stored, added := d.facts.Messages[e.ID], d.plan.Messages[e.ID]
	if author := cmp.Or(stored.AuthorUID, added.AuthorUID, e.UID); author != e.UID {
		v.park(Conflict, otherUser(e, author))
		return
	}
	like := Like{e.ID, e.LikerUID}
	newLiker := e.LikerUID != "" && !d.facts.Liked[like] && !d.plan.Likes[like]
	highest := max(stored.LikeCount, added.LikeCount)
	newMessage := stored.AuthorUID == "" && added.AuthorUID == ""
	if newLiker {
		added.Likers++
	}
	added.AuthorUID, added.LikeCount = e.UID, max(highest, e.LikeCount)

	switch {
	case max(stored.Likers+added.Likers, added.LikeCount) > d.rules.Catalog.Rewards.Like.MoreThan:
		if d.reward(e, v); v.Outcome == Parked {
			return
		}
	case newLiker || newMessage || e.LikeCount > highest:
		v.Outcome = Counted
	default:
		v.Outcome = Duplicate
		return
	}
	d.plan.Messages[e.ID] = added
	if newLiker {
		d.plan.Likes[like] = true
	}
}

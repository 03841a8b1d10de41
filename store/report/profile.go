package report

import (
	"context"

	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// profileMessages is how many of a user's messages a profile lists.
const profileMessages = 10

// Profile is how a user stands now.
type Profile struct {
	Backpack
	// Erasure is nil unless the user was erased.
	Erasure *Erasure
	Parked  int64
	// Messages are the most liked of the user's LikedMessages.
	Messages      []LikedMessage
	LikedMessages int64
}

// LikedMessage is a message with the higher of its two counts of likes.
type LikedMessage struct {
	ID    string
	Likes int64
}

// ReadProfile reads from one snapshot. The profile of an unknown user is empty.
func ReadProfile(ctx context.Context, s *store.Store, uid string) (p Profile, err error) {
	if err := store.CheckText(uid); err != nil {
		return p, err
	}
	err = s.DB.Read(ctx, func(t *pg.Tx) (err error) {
		var m LikedMessage
		queueBackpackRead(t, uid, &p.Backpack)
		t.QueueRows(`select count(*) from grantworker.parked_events where uid = $1`, []any{uid}, []any{&p.Parked}, nil)
		t.QueueRows(`select message_id, greatest(likers, like_count), count(*) over () from grantworker.messages where author_uid = $1 order by 2 desc, 1 limit $2`,
			[]any{uid, profileMessages}, []any{&m.ID, &m.Likes, &p.LikedMessages}, func() error { p.Messages = append(p.Messages, m); return nil })
		p.Erasure, err = readErasure(t, uid)
		return err
	})
	return p, err
}

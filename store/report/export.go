package report

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
	"time"

	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Export is the form of what [WriteExport] writes.
type Export struct {
	UID        string           `json:"uid"`
	ExportedAt time.Time        `json:"exported_at"`
	Backpack   Backpack         `json:"backpack"`
	Ledger     []ExportedLine   `json:"ledger"`
	Limits     []ExportedLimit  `json:"limits"`
	Likes      []ExportedLike   `json:"likes_given"`
	Messages   []ExportedPost   `json:"messages"`
	Parked     []ExportedEvent  `json:"parked_events"`
	Dismissed  []ExportedEvent  `json:"dismissed_events"`
	Actions    []ExportedAction `json:"operator_actions"`
	// Complete comes last, and only once everything has been read.
	Complete bool `json:"complete"`
}

// ExportedLimit is how much of a cap the user has used.
type ExportedLimit struct {
	ItemID int64  `json:"item_id"`
	Item   string `json:"item"`
	Used   int64  `json:"used"`
	Cap    int64  `json:"max_per_user"`
	Period string `json:"period,omitempty"`
}

// ExportedLike is a like that the user gave.
type ExportedLike struct {
	MessageID string `json:"message_id"`
}

// ExportedPost is a message of the user's that was liked.
type ExportedPost struct {
	MessageID string `json:"message_id"`
	Likers    int64  `json:"likers"`
	LikeCount int64  `json:"like_count"`
}

// WriteExport streams everything that one snapshot holds about a user, as an [Export], and
// leaves out other users' ids. After an error, what was written is not valid JSON.
// Each write to w ends between two characters.
func WriteExport(ctx context.Context, s *store.Store, uid string, w io.Writer) error {
	if err := store.CheckText(uid); err != nil || uid == "" {
		return cmp.Or(err, error(store.RequestError("the user's id is missing")))
	}
	x := &exporter{uid: uid, out: jsontext.NewEncoder(w, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))}
	err := s.DB.Run(ctx, pg.Options{Access: pg.Snapshot, Timeout: pg.LongTimeout}, func(t *pg.Tx) error {
		var backpack Backpack
		t.QueueIndexPlans()
		queueBackpackRead(t, uid, &backpack)
		if x.t, x.err = t, t.Flush(); x.err != nil {
			return x.err
		}
		x.token(jsontext.BeginObject)
		x.member("uid", uid)
		x.member("exported_at", t.Now.UTC())
		x.member("backpack", backpack)
		x.list("ledger", x.queueLines)
		x.list("limits", x.queueLimits)
		x.list("likes_given", x.queueLikes)
		x.list("messages", x.queueMessages)
		x.list("parked_events", func() { x.queueEvents("parked_events", "id, due_at, null::timestamptz dismissed_at") })
		x.list("dismissed_events", func() { x.queueEvents("dismissed_events", "parked_id id, null::timestamptz due_at, dismissed_at") })
		x.list("operator_actions", x.queueActions)
		return x.err
	})
	if err != nil {
		return err
	}
	x.member("complete", true)
	x.token(jsontext.EndObject)
	return x.err
}

// exporter writes each row as it arrives. After its first error it does nothing more.
type exporter struct {
	t   *pg.Tx
	uid string
	out *jsontext.Encoder
	err error
}

func (x *exporter) token(token jsontext.Token) {
	if x.err == nil {
		x.err = x.out.WriteToken(token)
	}
}

func (x *exporter) write[T any](value T) error {
	if x.err == nil {
		x.err = json.MarshalEncode(x.out, value)
	}
	return x.err
}

func (x *exporter) member[T any](name string, value T) {
	x.token(jsontext.String(name))
	_ = x.write(value) // The exporter keeps the error.
}

// list writes a member whose elements come from the query that queue queues.
func (x *exporter) list(name string, queue func()) {
	x.token(jsontext.String(name))
	if x.token(jsontext.BeginArray); x.err == nil {
		queue()
		x.err = x.t.Flush()
	}
	x.token(jsontext.EndArray)
}

func (x *exporter) queueLimits() {
	var l ExportedLimit
	x.t.QueueRows(`select item_id, held, cap, period from grantworker.holdings where uid = $1 order by uid, item_id, period`,
		[]any{x.uid}, []any{&l.ItemID, &l.Used, &l.Cap, &l.Period},
		func() error { l.Item = itemName(x.t.Rules, l.ItemID); return x.write(l) })
}

func (x *exporter) queueLikes() {
	var l ExportedLike
	x.t.QueueRows(`select * from (select message_id from grantworker.likes where liker_uid = $1 offset 0) l order by 1`,
		[]any{x.uid}, []any{&l.MessageID}, func() error { return x.write(l) })
}

func (x *exporter) queueMessages() {
	var m ExportedPost
	x.t.QueueRows(`select * from (select message_id, likers, like_count from grantworker.messages where author_uid = $1 offset 0) m order by 1`,
		[]any{x.uid}, []any{&m.MessageID, &m.Likers, &m.LikeCount}, func() error { return x.write(m) })
}

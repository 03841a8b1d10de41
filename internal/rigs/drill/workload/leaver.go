package workload

import "fmt"

// LeaverMark is in the id and the name of each user who is erased, and in nothing else.
const LeaverMark = "leaver-"

// Leaver is a user who is erased while their events keep coming.
type Leaver struct {
	UID string
	// Before are settled, and then Requests answered, before the erasure begins. During are sent
	// as it does. After are sent once it has ended, and repeat all the others.
	Before, During, After []Message
	Requests              []Request
	// Orders has the outcomes that each may end with, under its id.
	Orders map[string][]string
	// Gems is what must remain, apart from those of an order that may be refused.
	Gems int
}

// NewLeaver returns the nth leaver.
func NewLeaver(n int) *Leaver {
	const ordered, spent, refunded = 50, 7, 5
	uid, id := fmt.Sprintf("%s%d-u", LeaverMark, n), fmt.Sprintf("left-%d-", n)
	send := func(typ, fields string, args ...any) Message {
		return Message{subject(Lanes[n%len(Lanes)], typ), fmt.Appendf(nil, "{"+fields+"}", args...), 1}
	}
	buy := func(id string, items Items, more string) Message {
		return send("purchase", `"order_id":%q,"uid":%q,"items":%s%s`, id, uid, items.json(), more)
	}
	l := &Leaver{
		UID: uid, Gems: ordered - spent - refunded,
		Before: []Message{
			buy(id+"card", Items{{RenameCard, 1}}, ""), buy(uid+"/gems", Items{{Gem, ordered}}, ""),
			buy(id+"later", Items{{Gem, 1}}, `,"deliver_at":"2999-01-01T00:00:00Z"`),
		},
		Requests: []Request{
			{Key: uid + "-use", UID: uid, Item: Item{Gem, spent}},
			{Key: id + "rename", UID: uid, Name: fmt.Sprintf("%s%d-name", LeaverMark, n), Item: Item{RenameCard, 1}},
		},
		During: []Message{
			buy(id+"racing", Items{{RenameCard, 1}}, ""),
			send("refund", `"order_id":%q,"refund_id":%q,"items":%s`, uid+"/gems", uid+"/refund", Items{{Gem, refunded}}.json()),
			send("like", `"message_id":%q,"author_uid":"1","liker_uid":%q`, id+"message", uid),
		},
		Orders: map[string][]string{
			id + "card": {"granted"}, uid + "/gems": {"partly_revoked"}, id + "later": {"refused erased"},
			id + "racing": {"granted", "refused erased"}, uid + "/late": {"refused erased"},
		},
	}
	l.After = append(append([]Message{buy(uid+"/late", Items{{Gem, 1}}, "")}, l.Before...), l.During...)
	return l
}

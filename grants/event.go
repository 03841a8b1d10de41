package grants

import (
	"bytes"
	"crypto/sha256"
	"encoding/json/jsontext"
	"slices"
	"strconv"
	"time"
)

// The built-in event types. A catalog may declare more.
const (
	TypeRegistration = "registration"
	TypeLike         = "like"
	TypePurchase     = "purchase"
	TypeCampaign     = "campaign"
	TypeRefund       = "refund"
	TypeReversal     = "refund_reversal"
	// TypeExchange and TypeAdjustment name sources that no upstream can send to.
	TypeExchange   = "exchange"
	TypeAdjustment = "adjustment"
)

// Limits on what one event or message may hold.
const (
	// MaxIDBytes bounds a user's id, a message's id and a SKU.
	MaxIDBytes = 128
	// MaxOrderIDBytes bounds the id of an order, a refund or a declared source's event.
	// Stores use whole purchase tokens for those.
	MaxOrderIDBytes  = 512
	MaxQuantity      = 1_000_000
	MaxLines         = 100
	MaxMessageEvents = 1000
)

// Event is one thing that an upstream reported, of any type.
type Event struct {
	Type string
	// ID is the order id, the message id, or a declared source's id.
	// Registrations and campaigns have none; see [Event.BusinessID].
	ID string
	// UID receives the items: for a like, the author. A refund may omit it.
	UID string
	// Items are the lines as the event gave them, not yet summed.
	Items     []Line
	DeliverAt time.Time
	// ValidUntil ends the consumables that the event gives. See [Event.End].
	ValidUntil time.Time

	Campaign  string
	Name      string // a registration's wish for a user name
	LikerUID  string
	LikeCount int64
	// Source names the source that a refund or a reversal reaches. Empty means purchase.
	Source string
	// RefundID tells an order's refunds apart. One of them may go without.
	RefundID string
	// ByOperator makes a refund a revocation, and a reversal a reinstatement. The event has a
	// digest of its own, so it never passes for a copy of an upstream's that was discarded.
	ByOperator bool
	// Takes marks an adjustment that takes its items instead of giving them.
	Takes bool
	// KeepsRefunds marks a reinstatement that is to do nothing if any of its order stands refunded.
	KeepsRefunds bool

	// Payload is the event as it arrived, kept in case it has to be parked.
	Payload []byte
	// Flaw says why the event is malformed, and is empty when it is not.
	Flaw string
	// FlawedForAnyType is false for a flaw that may only show that the event's type
	// is yet to be declared, such as a missing field.
	FlawedForAnyType bool
	// Run names the publisher run that sent the event, if that wants a tally.
	Run string
	// ReceivedAt is when the stream took the event, if it came from there.
	ReceivedAt time.Time

	// WasParked marks an event that comes from the parked ones, to be decided again.
	WasParked bool
	// Original is the event as it was sent, if this copy has pseudonyms for an erased user's ids.
	// Digests are always the original's.
	Original *Event

	doubts    []doubt
	notObject bool
	// onceMalformed and onceWhole say how the first release read the event.
	onceMalformed, onceWhole bool
}

// BusinessID is the id of what happens once, within the event's source.
func (e *Event) BusinessID() string {
	switch e.Type {
	case TypeRegistration:
		return e.UID
	case TypeCampaign:
		if e.Campaign == "" || e.UID == "" {
			return ""
		}
		return e.Campaign + ":" + e.UID
	case TypeAdjustment:
		if e.ByOperator {
			return e.ID + ":" + e.UID
		}
	}
	return e.ID
}

// Amends reports whether the event is a refund or a reversal, which concern an order of another type.
func (e *Event) Amends() bool { return Amends(e.Type) }

// Amends is [Event.Amends] for a type.
func Amends(typ string) bool { return typ == TypeRefund || typ == TypeReversal }

// SourceName names the source whose boundary the event settles or refunds.
func (e *Event) SourceName() string {
	switch {
	case !e.Amends():
		return e.Type
	case e.Source == "":
		return TypePurchase
	}
	return e.Source
}

// Digest identifies an event by what it says. Copies share one, however their
// JSON was spelled, which keeps a replay from parking anything twice.
type Digest [16]byte

// Digest computes the event's digest. Digests are stored, so the bytes hashed
// here must never change.
func (e *Event) Digest() Digest {
	if e = e.Sent(); e.Flaw != "" {
		return e.PayloadDigest()
	}
	buf := append(append(make([]byte, 0, 256), e.Type...), 0)
	for _, part := range [...]string{e.ID, e.UID, e.Campaign, e.LikerUID, e.SourceName(), Sum(e.Items).String()} {
		buf = append(append(buf, part...), 0)
	}
	buf = append(strconv.AppendInt(buf, e.LikeCount, 10), 0)
	buf = strconv.AppendInt(buf, e.DeliverAt.UnixMicro(), 10)
	if e.RefundID != "" {
		buf = append(append(buf, "\x00refund "...), e.RefundID...)
	}
	if !e.ValidUntil.IsZero() {
		buf = strconv.AppendInt(append(buf, "\x00until "...), e.ValidUntil.UnixMicro(), 10)
	}
	if e.ByOperator {
		buf = append(buf, "\x00operator"...)
	}
	return digest(buf)
}

// PayloadDigest identifies an event by its bytes. It stays on record for an event
// that was malformed or ambiguous when it was parked.
func (e *Event) PayloadDigest() Digest {
	return digest(slices.Concat([]byte(e.Type), []byte{0}, e.Sent().Payload))
}

// Digests are both of those under which a copy of the event may be on record.
func (e *Event) Digests() [2]Digest { return [...]Digest{e.Digest(), e.PayloadDigest()} }

// ParkedDigest is the digest under which the event is parked for a reason. What an
// ambiguous or malformed event says is not known, so only its bytes identify it.
func (e *Event) ParkedDigest(reason Reason) Digest {
	if reason == Ambiguous || reason == Malformed && e.StandIn() != nil {
		return e.PayloadDigest()
	}
	return e.Digest()
}

// FormerlyMalformed reports whether the first release, which knew no SKUs, long ids, empty
// values or partial refunds, may have parked this sound event under its [Event.PayloadDigest].
func (e *Event) FormerlyMalformed() bool {
	return e.onceMalformed || len(e.Sent().ID) > MaxIDBytes || Lines(e.Items).AnySKU()
}

// FormerlyWhole reports whether the first release took this partial refund for a whole one.
func (e *Event) FormerlyWhole() bool { return e.onceWhole }

// Traceable reports whether a database that has taken the event is sure to show that.
// An array that spans lines is not, since the first release parked its lines one by one.
func (e *Event) Traceable() bool { return !e.notObject || !opensArray(e.Payload) }

// NeedsPayload reports whether a copy that [Event.AppendJSON] wrote might be
// decided otherwise than the event's own bytes.
func (e *Event) NeedsPayload() bool {
	return e.Flaw != "" || len(e.doubts) > 0 || e.FormerlyMalformed() || e.StandIn() != nil
}

func digest(buf []byte) Digest {
	sum := sha256.Sum256(buf)
	return Digest(sum[:len(Digest{})])
}

// AppendJSON appends the event as one line of JSON, without a newline and
// without its type, which the subject carries. Text that is not UTF-8 is
// mangled, so call [Event.Validate] on an event that was not decoded.
//
// An event that may be ambiguous is written as it arrived, since leaving its
// unknown fields out would settle the doubt by a guess.
func (e *Event) AppendJSON(dst []byte) []byte {
	if len(e.doubts) > 0 {
		for line := range bytes.Lines(e.Payload) {
			dst = append(dst, bytes.TrimRight(line, "\r\n")...)
		}
		return dst
	}
	start := len(dst)
	idName, uidName := e.fieldNames()
	dst = appendText(dst, "source", e.Source)
	dst = appendText(dst, "campaign", e.Campaign)
	dst = appendText(dst, idName, e.ID)
	dst = appendText(dst, "refund_id", e.RefundID)
	dst = appendText(dst, uidName, e.UID)
	dst = appendText(dst, "name", e.Name)
	dst = appendText(dst, "liker_uid", e.LikerUID)
	if e.LikeCount != 0 || e.Type == TypeLike && e.LikerUID == "" {
		dst = strconv.AppendInt(append(dst, `,"like_count":`...), e.LikeCount, 10)
	}
	switch {
	case len(e.Items) == 1:
		dst = e.Items[0].appendFields(append(dst, ','))
	case len(e.Items) > 1:
		dst = append(dst, `,"items":[`...)
		for _, line := range e.Items {
			dst = append(line.appendFields(append(dst, '{')), "},"...)
		}
		dst[len(dst)-1] = ']'
	}
	if !e.DeliverAt.IsZero() {
		dst = appendText(dst, "deliver_at", e.DeliverAt.UTC().Format(time.RFC3339Nano))
	}
	if !e.ValidUntil.IsZero() {
		dst = appendText(dst, "valid_until", e.ValidUntil.UTC().Format(time.RFC3339Nano))
	}
	if len(dst) == start {
		return append(dst, "{}"...)
	}
	dst[start] = '{'
	return append(dst, '}')
}

// fieldNames gives the names that the event's type uses for ID and UID.
func (e *Event) fieldNames() (id, uid string) {
	switch {
	case e.Type == TypeLike:
		return "message_id", "author_uid"
	case e.SourceName() == TypePurchase:
		return "order_id", "uid"
	}
	return "id", "uid"
}

// appendText appends a comma and a JSON member, unless the value is empty.
func appendText(dst []byte, name, value string) []byte {
	if value == "" {
		return dst
	}
	dst = append(append(append(dst, `,"`...), name...), `":`...)
	dst, _ = jsontext.AppendQuote(dst, value) // the only error is invalid UTF-8, which is replaced
	return dst
}

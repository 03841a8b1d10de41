package decide

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/grantworker/grantworker/grants"
)

// Request is one caller's attempt to spend for one user. Its first answer is
// kept under Caller and Key, and every repeat gets that answer.
type Request struct {
	// Caller is the API token's name, which has no colon. Key is the Idempotency-Key.
	Caller, Key string
	UID         string
	// Use is a positive quantity to spend, unless Rename or Buy is set. Reason says on what.
	Use    grants.Line
	Reason string
	Buy    *Buy
	// Rename is the name to spend a rename card on.
	Rename UserName
}

func (r *Request) isRename() bool { return r.Rename.Name != "" }

func (r *Request) boundary() grants.Boundary {
	return grants.Boundary{Source: grants.SourceRequest, BusinessID: r.Caller + ":" + r.Key}
}

// Caller names the token behind the request that wrote the line, if one did.
func (l *Line) Caller() string {
	if l.Source != grants.SourceRequest {
		return ""
	}
	caller, _, _ := strings.Cut(l.BusinessID, ":")
	return caller
}

// fingerprint tells a repeat from another request under the same key.
// Fingerprints are stored, so the bytes hashed here must never change.
func (r *Request) fingerprint() int64 {
	asked := fmt.Appendf(make([]byte, 0, 64), "%s\x00use %d %d", r.UID, r.Use.ItemID, r.Use.Quantity)
	switch {
	case r.isRename():
		asked = []byte(r.UID + "\x00rename " + r.Rename.Name)
	case r.Buy != nil:
		asked = fmt.Appendf(asked[:0], "%s\x00buy %d %d %s", r.UID, r.Buy.ItemID, r.Buy.Quantity, grants.Sum(r.Buy.Price))
	case r.Reason != "":
		asked = append(append(asked, ' '), r.Reason...)
	}
	sum := sha256.Sum256(asked)
	return int64(binary.BigEndian.Uint64(sum[:])) //nolint:gosec // Postgres has no unsigned numbers.
}

// Answer is what became of a request.
type Answer struct {
	// Waiting is no answer yet: another transaction is changing the same units or
	// name, so the request has to be offered again.
	Waiting bool
	// Err is set by the store if Postgres would not take this request in particular.
	Err    error
	Denial Denial
	ItemID int64
	// Remaining is what the user had of the item afterwards.
	Remaining int64
	// Detail says why a buy was denied, where the denial alone does not. Bought is set if it was not.
	Detail string
	Bought *Bought
	// Repeated means that the answer was given before, and nothing was spent now.
	Repeated bool
	// Fingerprint is that of the request that was answered.
	Fingerprint int64
}

// Denial says why a request changed nothing. It is empty if it succeeded.
type Denial string

// The denials.
const (
	NoSuchItem   Denial = "unknown_item"
	NotSpendable Denial = "not_spendable"
	NotEnough    Denial = "not_enough"
	NoRenameCard Denial = "no_rename_card"
	// TooScattered means that the quantity lies in more than [MaxDraws] rows.
	TooScattered Denial = "too_scattered"
	// RenamesOff means that the catalog names no rename card.
	RenamesOff Denial = "renames_off"
	NameTaken  Denial = "name_taken"
	// SameName spares the card of a user who asks for the name they have.
	SameName     Denial = "same_name"
	NotABadge    Denial = "not_a_badge"
	NotHeld      Denial = "not_held"
	NotForSale   Denial = "not_for_sale"
	PriceChanged Denial = "price_changed"
	SoldOut      Denial = "sold_out"
	LimitReached Denial = "limit_reached"
	Paused       Denial = "paused"
	// KeyReused means that the key has the answer of another request. It is never stored.
	KeyReused Denial = "key_reused"
	// UserErased is never stored either, since the key may hold the uid.
	UserErased Denial = "erased"
)

// request answers from the key's entry if it has one, and otherwise writes that.
func (d decider) request(r *Request) (a Answer) {
	entry, fingerprint := d.entry(r.boundary()), r.fingerprint()
	switch {
	case grants.IsPseudonym(r.UID):
		return Answer{Denial: UserErased}
	case entry == nil:
		entry = &Entry{Boundary: r.boundary(), UID: r.UID}
		a = d.firstAnswer(r, entry, fingerprint)
	case entry.Answer == nil || entry.Answer.Fingerprint != fingerprint:
		return Answer{Denial: KeyReused}
	default:
		a = *entry.Answer
		a.Repeated = true
	}
	if r.Buy != nil && a.Denial == "" && !a.Waiting {
		a.Bought = d.bought(entry)
	}
	return a
}

func (d decider) firstAnswer(r *Request, entry *Entry, fingerprint int64) Answer {
	purpose, decide := ForUse, d.use
	if r.isRename() {
		purpose, decide = ForRename, d.rename
	} else if r.Buy != nil {
		purpose, decide = ForBuy, d.buy
	}
	a := decide(r, entry)
	if a.Waiting {
		return a
	}
	if entry.Detail = cmp.Or(entry.Detail, r.Reason); a.Denial != "" {
		entry.Detail = a.Detail
		entry.add(Line{At: d.facts.Now, ItemID: a.ItemID, Purpose: purpose})
	}
	if a.Denial == NotEnough {
		d.closeEnded(entry, Holding{r.UID, a.ItemID})
	}
	a.Fingerprint, d.write(entry).Answer = fingerprint, &a
	return a
}

package decide

import (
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
	// Use is a positive quantity to spend, unless Rename is set.
	Use grants.Line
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
	if r.isRename() {
		asked = []byte(r.UID + "\x00rename " + r.Rename.Name)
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
	SameName  Denial = "same_name"
	NotABadge Denial = "not_a_badge"
	NotHeld   Denial = "not_held"
	// KeyReused means that the key has the answer of another request. It is never stored.
	KeyReused Denial = "key_reused"
)

// request answers from the key's entry if it has one, and otherwise writes that.
func (d decider) request(r *Request) Answer {
	entry, fingerprint := &Entry{Boundary: r.boundary(), UID: r.UID}, r.fingerprint()
	if first := d.entry(entry.Boundary); first != nil {
		if first.Answer == nil || first.Answer.Fingerprint != fingerprint {
			return Answer{Denial: KeyReused}
		}
		repeat := *first.Answer
		repeat.Repeated = true
		return repeat
	}
	purpose, decide := ForUse, d.use
	if r.isRename() {
		purpose, decide = ForRename, d.rename
	}
	a := decide(r, entry)
	if a.Waiting {
		return a
	}
	if a.Denial != "" {
		entry.add(Line{At: d.facts.Now, ItemID: a.ItemID, Purpose: purpose})
	}
	a.Fingerprint, d.write(entry).Answer = fingerprint, &a
	return a
}

// Package erasure recognises erased users by the hashes of their ids, and takes
// their ids and names out of text.
package erasure

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/grantworker/grantworker/grants"
)

// Hash is what is kept of an id.
type Hash [16]byte

func compare(a, b Hash) int { return bytes.Compare(a[:], b[:]) }

// Set is who has been erased. It never changes, and nil is an empty one that has no key.
type Set struct {
	key []byte
	// Both are sorted.
	users, contested []Hash
	// marks has a bit set for each hash, among many that are not, which spares most ids the search.
	marks []uint16
}

// NewSet returns an empty set with the database's key.
func NewSet(key []byte) *Set { return &Set{key: key} }

// With returns a set that also has these users and contested ids, none of which this one may have.
func (s *Set) With(users, contested []Hash) *Set {
	next := &Set{key: s.key, users: merge(s.users, users), contested: merge(s.contested, contested)}
	next.marks = make([]uint16, next.Len())
	for _, hashes := range [...][]Hash{next.users, next.contested} {
		for _, h := range hashes {
			word, bit := next.mark(h)
			*word |= bit
		}
	}
	return next
}

func (s *Set) mark(h Hash) (word *uint16, bit uint16) {
	return &s.marks[binary.BigEndian.Uint64(h[:])%uint64(len(s.marks))], 1 << (h[8] % 16)
}

func merge(sorted, more []Hash) []Hash {
	merged := make([]Hash, 0, len(sorted)+len(more))
	for _, h := range slices.SortedFunc(slices.Values(more), compare) {
		at, _ := slices.BinarySearchFunc(sorted, h, compare)
		merged, sorted = append(append(merged, sorted[:at]...), h), sorted[at:]
	}
	return append(merged, sorted...)
}

// Len counts the hashes.
func (s *Set) Len() int {
	if s == nil {
		return 0
	}
	return len(s.users) + len(s.contested)
}

// Hash hashes an id. Hashes are stored, so the bytes hashed here must never change.
func (s *Set) Hash(id string) Hash {
	sum := sha256.Sum256(append(append(make([]byte, 0, 16+grants.MaxIDBytes), s.key...), id...))
	return Hash(sum[:len(Hash{})])
}

func (s *Set) holds(hashes []Hash, id string) bool {
	if len(hashes) == 0 || id == "" {
		return false
	}
	h := s.Hash(id)
	if word, bit := s.mark(h); *word&bit == 0 {
		return false
	}
	_, found := slices.BinarySearchFunc(hashes, h, compare)
	return found
}

// Has reports whether a uid is that of an erased user, or a pseudonym.
func (s *Set) Has(uid string) bool {
	return grants.IsPseudonym(uid) || s != nil && s.holds(s.users, uid)
}

// Contested reports whether an id was hashed with its erased user, although another user's event claims it too.
func (s *Set) Contested(id string) bool { return s != nil && s.holds(s.contested, id) }

// Pseudonym returns what stands for an id. A pseudonym and the empty id stand for themselves.
func (s *Set) Pseudonym(id string) string {
	if id == "" || grants.IsPseudonym(id) {
		return id
	}
	h := s.Hash(id)
	return grants.PseudonymPrefix + hex.EncodeToString(h[:])
}

// User returns the pseudonym of an erased user, and any other uid as it is.
func (s *Set) User(uid string) string {
	if s.Has(uid) {
		return s.Pseudonym(uid)
	}
	return uid
}

// HiddenID is the form that a business id takes if it holds an erased uid. A campaign keeps its name, for its figures.
func (s *Set) HiddenID(source, id string) string {
	if name, uid, found := strings.Cut(id, ":"); found && source == grants.TypeCampaign {
		return name + ":" + s.Pseudonym(uid)
	}
	return s.Pseudonym(id)
}

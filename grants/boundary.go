package grants

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// The numbers of the built-in sources. They are part of every idempotency key.
const (
	SourceRegistration int32 = 1
	SourceLike         int32 = 2
	SourcePurchase     int32 = 3
	SourceCampaign     int32 = 4
	// SourceExchange holds what the API's buys gave, and SourceAdjustment what operators gave or took.
	SourceExchange   int32 = 5
	SourceAdjustment int32 = 6
	// SourceRequest holds the API's spends, renames and buys, which no event can name.
	SourceRequest int32 = 7
	// FirstDeclaredSource is the lowest number that a catalog may give a source.
	FirstDeclaredSource int32 = 100
)

// Boundary is what happens once: an order, a user's registration, a message's
// like reward, an API request. The zero Boundary belongs to events that have none.
type Boundary struct {
	Source     int32
	BusinessID string
}

// String is the part that all of a boundary's idempotency keys share.
func (b Boundary) String() string {
	return string(b.append(make([]byte, 0, 64)))
}

func (b Boundary) append(dst []byte) []byte {
	return append(append(strconv.AppendInt(dst, int64(b.Source), 10), '_'), b.BusinessID...)
}

// Key is the idempotency key of the boundary's backpack row for an item, as users
// see it in the view user_backpack. Nothing is stored or looked up by it.
func (b Boundary) Key(itemID int64) string {
	return string(b.append(append(strconv.AppendInt(make([]byte, 0, 64), itemID, 10), '_')))
}

// Compare gives the order in which every transaction writes boundaries.
func (b Boundary) Compare(other Boundary) int {
	return cmp.Or(strings.Compare(b.BusinessID, other.BusinessID), cmp.Compare(b.Source, other.Source))
}

// ParseKey reverses [Boundary.Key]. It takes only what Key would write, so
// "01_3_A" is an error.
func ParseKey(key string) (b Boundary, itemID int64, err error) {
	item, rest, _ := strings.Cut(key, "_")
	source, id, _ := strings.Cut(rest, "_")
	itemID, _ = strconv.ParseInt(item, 10, 64)
	number, _ := strconv.ParseInt(source, 10, 32)
	b = Boundary{int32(number), id}
	if itemID <= 0 || number <= 0 || id == "" || b.Key(itemID) != key {
		return Boundary{}, 0, fmt.Errorf("%s is not of the form <item id>_<source number>_<business id>", Quote(key))
	}
	return b, itemID, nil
}

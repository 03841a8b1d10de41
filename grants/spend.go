package grants

// Denial says why a user's request changed nothing. It is empty if it succeeded.
type Denial string

// The denials.
const (
	NoSuchItem   Denial = "unknown_item"
	NotSpendable Denial = "not_spendable"
	NotEnough    Denial = "not_enough"
	NoRenameCard Denial = "no_rename_card"
	// RenamesOff means that the catalog names no rename card.
	RenamesOff Denial = "renames_off"
	NameTaken  Denial = "name_taken"
	// SameName spares the card of a user who asks for the name they have.
	SameName  Denial = "same_name"
	NotABadge Denial = "not_a_badge"
	NotHeld   Denial = "not_held"
)

// MaySpend allows consumables, even those that are retired or paused.
func (r *Rules) MaySpend(itemID int64) Denial { return r.needKind(itemID, Consumable, NotSpendable) }

// MayWear allows badges, even those that are retired or paused.
func (r *Rules) MayWear(itemID int64) Denial { return r.needKind(itemID, Badge, NotABadge) }

func (r *Rules) needKind(itemID int64, kind Kind, otherwise Denial) Denial {
	switch item := r.Item(itemID); {
	case item == nil:
		return NoSuchItem
	case item.Kind != kind:
		return otherwise
	}
	return ""
}

// Records reports whether this very event is settled on the receipt, rather
// than another that claims the same boundary. A nil receipt records nothing.
func (r *Receipt) Records(e *Event) bool { return repeats(e, r) }

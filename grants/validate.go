package grants

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxNameBytes bounds the name of a campaign, a source or a run.
const maxNameBytes = 64

// FieldError is a mistake in one field of an event.
type FieldError struct {
	Field   string // as the documentation spells it, such as "order_id"
	Problem string // reads on from the field's name
}

func (e *FieldError) Error() string { return e.Field + " " + e.Problem }

func fieldErrorf[T string | int](field, format string, arg T) error {
	return &FieldError{field, fmt.Sprintf(format, arg)}
}

// Quote makes a user's text short and safe enough to stand in a sentence.
func Quote(s string) string {
	if len(s) > MaxIDBytes {
		return strconv.Quote(strings.ToValidUTF8(s[:MaxIDBytes], "")) + "…"
	}
	return strconv.Quote(s)
}

// CheckID reports why id cannot be a user's id, a message's id or a SKU.
func CheckID(field, id string) error { return checkID(field, id, MaxIDBytes) }

// CheckOrderID reports why id cannot be that of an order, a refund or a declared source's event.
func CheckOrderID(field, id string) error { return checkID(field, id, MaxOrderIDBytes) }

func (e *Event) checkOwnID(field string) error {
	if e.Type == TypeLike {
		return CheckID(field, e.ID)
	}
	return CheckOrderID(field, e.ID)
}

func checkID(field, id string, maxBytes int) error {
	switch {
	case id == "":
		return &FieldError{field, "is missing"}
	case len(id) > maxBytes:
		return &FieldError{field, fmt.Sprintf("is %d bytes long; it may have at most %d", len(id), maxBytes)}
	case visibleASCII(id):
		return nil
	case !utf8.ValidString(id):
		return fieldErrorf(field, "%s is not UTF-8", Quote(id))
	case strings.ContainsFunc(id, unicode.IsControl):
		return fieldErrorf(field, "%s holds a control character", Quote(id))
	case strings.TrimSpace(id) != id:
		return fieldErrorf(field, "%s begins or ends with a space", Quote(id))
	}
	return nil
}

func visibleASCII(s string) bool {
	for i := range len(s) {
		if s[i] <= ' ' || s[i] > '~' {
			return false
		}
	}
	return true
}

// CheckName reports why name cannot name a type, a source or a campaign.
func CheckName(field, name string) error {
	if name == "" {
		return &FieldError{field, "is missing"}
	}
	foreign := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '-' && r != '_'
	}
	if len(name) > maxNameBytes || strings.ContainsFunc(name, foreign) {
		return fieldErrorf(field, "%s must be at most 64 of the letters a to z and A to Z, digits, - and _", Quote(name))
	}
	return nil
}

// Validate reports the first thing that makes the event malformed. The error
// is a [*FieldError] wherever one field is to blame.
func (e *Event) Validate() error {
	if e.Flaw != "" {
		return errors.New(e.Flaw)
	}
	if err := e.validateForm(); err != nil {
		return err
	}
	return e.validateIDs()
}

// validateIDs lets a refund pass, since an order with a stand-in id may have been granted.
func (e *Event) validateIDs() error {
	if e.Amends() && !standsIn(e.RefundID) {
		return nil
	}
	return e.StandIn()
}

func (e *Event) validateForm() error {
	if err := CheckName("type", e.Type); err != nil {
		return err
	}
	if e.Type == TypeExchange || e.Type == TypeAdjustment && !e.ByOperator {
		return fieldErrorf("type", "%s is built in, and no event can have it", e.Type)
	}
	idName, uidName := e.fieldNames()
	if e.Type != TypeRegistration && e.Type != TypeCampaign {
		if err := e.checkOwnID(idName); err != nil {
			return err
		}
	}
	if !e.Amends() || e.UID != "" {
		if err := CheckID(uidName, e.UID); err != nil {
			return err
		}
	}
	if !e.NamesItems() && !e.DeliverAt.IsZero() {
		return fieldErrorf("deliver_at", "is for events that name items to give, and a %s names none", e.Type)
	}
	switch e.Type {
	case TypeRegistration:
		return nil
	case TypeLike:
		return e.validateLike()
	case TypeRefund, TypeReversal:
		return e.validateRefund()
	case TypeCampaign:
		if err := CheckName("campaign", e.Campaign); err != nil {
			return err
		}
	}
	return e.validateItems()
}

// NamesItems reports whether events of this type say themselves what they give.
func (e *Event) NamesItems() bool {
	return e.Type != TypeRegistration && e.Type != TypeLike && !e.Amends()
}

func (e *Event) validateLike() error {
	if e.LikeCount < 0 {
		return &FieldError{"like_count", "is negative"}
	}
	if e.LikerUID == "" {
		return nil
	}
	return CheckID("liker_uid", e.LikerUID)
}

func (e *Event) validateRefund() error {
	unreachable := []string{TypeRegistration, TypeLike, TypeRefund, TypeReversal, TypeAdjustment}
	if !e.ByOperator {
		unreachable = append(unreachable, TypeCampaign, TypeExchange)
	}
	if slices.Contains(unreachable, e.Source) {
		return fieldErrorf("source", "%q cannot be refunded; a refund reaches a purchase or a declared source", e.Source)
	}
	var errs [3]error
	if e.Source != "" {
		errs[0] = CheckName("source", e.Source)
	}
	if e.RefundID != "" {
		errs[1] = CheckOrderID("refund_id", e.RefundID)
	}
	if len(e.Items) > 0 {
		errs[2] = e.validateItems()
	}
	return cmp.Or(errs[:]...)
}

func (e *Event) validateItems() error {
	if len(e.Items) == 0 {
		return &FieldError{"item_id", "is missing; give item_id, sku or items"}
	}
	if len(e.Items) > MaxLines {
		return fieldErrorf("items", "has more than %d lines", MaxLines)
	}
	for _, line := range e.Items {
		if line.ItemID == 0 && line.SKU != "" {
			if err := CheckID("sku", line.SKU); err != nil {
				return err
			}
		} else if line.ItemID < 1 {
			return fieldErrorf("item_id", "is %s; it must be 1 or more", strconv.FormatInt(line.ItemID, 10))
		}
		if line.Quantity < 1 || line.Quantity > MaxQuantity {
			return fieldErrorf("quantity", "is %s; it must be from 1 to 1,000,000", strconv.FormatInt(line.Quantity, 10))
		}
	}
	if e.DeliverAt.IsZero() {
		return nil
	}
	if year := e.DeliverAt.UTC().Year(); year < 1 || year > 9999 {
		return &FieldError{"deliver_at", "is outside the years 1 to 9999"}
	}
	return nil
}

package api

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"unicode"

	"github.com/danielgtaylor/huma/v2"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
)

const replayedHeader = "Idempotent-Replayed"

// Keyed is the start of the inputs that spend.
type Keyed struct {
	UserPath
	Key string `header:"Idempotency-Key" required:"true" maxLength:"255" pattern:"^[ -~]+$" patternDescription:"printable ASCII" doc:"New for each action, and the same on each retry. It is unique within the token's name, across users and paths, and never expires."`
}

func (k *Keyed) request(ctx context.Context) decide.Request {
	return decide.Request{Caller: callerOf(ctx).Name, Key: k.Key, UID: k.UID.text}
}

type keyedReply[T any] struct {
	Replayed string `header:"Idempotent-Replayed" doc:"true if this is the stored answer of an earlier request."`
	Body     T
}

// answered turns a stored answer into the same reply each time.
func answered[T any](a decide.Answer, body T) (*keyedReply[T], error) {
	switch {
	case a.Denial != "" && a.Repeated:
		return nil, huma.ErrorWithHeaders(denial(a), http.Header{replayedHeader: {"true"}})
	case a.Denial != "":
		return nil, denial(a)
	case a.Repeated:
		return &keyedReply[T]{"true", body}, nil
	}
	return &keyedReply[T]{Body: body}, nil
}

func denial(a decide.Answer) *Problem {
	conflict := func(format string, args ...any) *Problem {
		return problemf(http.StatusConflict, string(a.Denial), format, args...)
	}
	switch a.Denial {
	case decide.KeyReused:
		return problemf(http.StatusUnprocessableEntity, string(a.Denial),
			"this Idempotency-Key was used for another request; make a new key for each action, and reuse it only to retry")
	case decide.UserErased:
		return conflict("the user was erased, so nothing was changed")
	case decide.NoSuchItem:
		return unknownItem(a.ItemID)
	case decide.NotEnough:
		p := conflict("the user has only %d of item %d, so nothing was spent", a.Remaining, a.ItemID)
		p.ItemID, p.Remaining = a.ItemID, &a.Remaining
		return p
	case decide.NotForSale, decide.PriceChanged, decide.SoldOut, decide.LimitReached, decide.Paused:
		p := conflict("%s", a.Detail)
		p.ItemID = a.ItemID
		return p
	case decide.TooScattered:
		return conflict("that quantity of item %d lies in more than 20,000 grants, so nothing was spent; spend it in smaller parts", a.ItemID)
	case decide.NotSpendable:
		return conflict("item %d is a badge, a pass or a bundle; only consumables can be spent", a.ItemID)
	case decide.NoRenameCard:
		return conflict("the user has no rename card (item %d), so the name is unchanged", a.ItemID)
	case decide.RenamesOff:
		return conflict("the catalog has no rename_card; set one to allow renames")
	case decide.NameTaken:
		return conflict("another user has that name, so no card was spent")
	case decide.SameName:
		return conflict("the user has that name already, so no card was spent")
	case decide.NotABadge:
		return conflict("item %d is not a badge", a.ItemID)
	case decide.NotHeld:
		return conflict("the user does not hold badge %d", a.ItemID)
	}
	return conflict("nothing was changed") // an answer that a newer release stored
}

type Use struct {
	Quantity int64  `json:"quantity" minimum:"1" maximum:"1000000000000"`
	Reason   string `json:"reason,omitempty" maxLength:"200" doc:"What it is spent on, for the history. It has no control characters, and a retry has to repeat it."`
}

type Used struct {
	UID       string `json:"uid"`
	ItemID    int64  `json:"item_id"`
	Quantity  int64  `json:"quantity"`
	Remaining int64  `json:"remaining" doc:"What the user had of the item just afterwards."`
}

type useInput struct {
	Keyed
	ItemPath
	Body Use
}

func (s *server) use(ctx context.Context, in *useInput) (*keyedReply[Used], error) {
	if strings.ContainsFunc(in.Body.Reason, unicode.IsControl) {
		return nil, invalid(errors.New("reason has a control character, such as a line break; leave that out"))
	}
	r := in.request(ctx)
	r.Use, r.Reason = grants.Line{ItemID: in.ItemID, Quantity: in.Body.Quantity}, in.Body.Reason
	a, err := s.Store.Answer(ctx, r)
	if err != nil {
		return nil, err
	}
	return answered(a, Used{in.UID.text, in.ItemID, in.Body.Quantity, a.Remaining})
}

type Rename struct {
	Name string `json:"name" doc:"At most 32 characters. Unique whatever its case or Unicode form."`
}

type Renamed struct {
	UID       string `json:"uid"`
	Name      string `json:"name" doc:"As stored: composed, trimmed and single-spaced."`
	ItemID    int64  `json:"item_id" doc:"The rename card."`
	Remaining int64  `json:"remaining" doc:"The cards that the user had just afterwards."`
}

type renameInput struct {
	Keyed
	Body Rename
}

func (s *server) rename(ctx context.Context, in *renameInput) (*keyedReply[Renamed], error) {
	name, err := decide.NewUserName(in.UID.text, in.Body.Name)
	if err != nil {
		return nil, invalid(err)
	}
	r := in.request(ctx)
	r.Rename = name
	a, err := s.Store.Answer(ctx, r)
	if err != nil {
		return nil, err
	}
	return answered(a, Renamed{name.UID, name.Name, a.ItemID, a.Remaining})
}

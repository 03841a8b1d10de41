package operate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/report"
)

// How many records of each kind an explanation tells of.
const (
	defaultLimit = 25
	MaxLimit     = 1000
)

// Question asks about a user, or else about one id of a source: an order is an
// id of purchase, and a message one of like.
type Question struct {
	UID        string
	Source, ID string
	// Limit is 0 for the default.
	Limit int
}

// Explanation is a story in plain words. Its text is safe to print on a
// terminal, but like the names in Backpack it is not escaped for HTML.
type Explanation struct {
	Subject string `json:"subject"`
	Known   bool   `json:"known"`
	// Summary answers in a sentence or two.
	Summary string `json:"summary"`
	// Outcome and Reason say where a boundary stands. A user has none.
	Outcome grants.Outcome `json:"outcome,omitempty"`
	Reason  grants.Reason  `json:"reason,omitempty"`
	// Entries are oldest first.
	Entries []Happening `json:"entries"`
	// More counts the older records that were left out, and Omitted says which.
	More     int64            `json:"more"`
	Omitted  string           `json:"omitted,omitempty"`
	Backpack *report.Backpack `json:"backpack,omitzero"`
}

// Happening is one step of an explanation's story.
type Happening struct {
	At time.Time `json:"at"`
	// Kind is received, granted, imported, refused, revoked, reinstated, taken,
	// spent, expired, parked, dismissed or action.
	Kind string `json:"kind"`
	Text string `json:"text"`
	// Rows describe the backpack rows that a grant wrote, as they are now.
	Rows []string `json:"rows,omitempty"`
	// These say what it is about, where that applies.
	Source     string `json:"source,omitempty"`
	BusinessID string `json:"business_id,omitempty"`
	ParkedID   int64  `json:"parked_id,omitzero"`
}

// Explain answers "where is my item?". A question that cannot be asked is a
// [store.RequestError]; one about which nothing is known is no error.
func Explain(ctx context.Context, s *store.Store, q Question) (Explanation, error) {
	if err := q.Validate(); err != nil {
		return Explanation{}, store.RequestError(err.Error())
	}
	var (
		h     *report.History
		err   error
		limit = min(cmp.Or(max(q.Limit, 0), defaultLimit), MaxLimit)
		e     = Explanation{Subject: "user " + grants.Quote(q.UID)}
	)
	if q.UID != "" {
		h, err = report.UserHistory(ctx, s, q.UID, limit)
	} else {
		e.Subject = Subject(q.Source, q.ID)
		h, err = report.BoundaryHistory(ctx, s, q.Source, q.ID, limit)
	}
	if err != nil {
		return Explanation{}, err
	}
	e.Entries = happenings(h)
	e.Known = len(e.Entries) > 0 || h.Message != nil || h.Backpack != nil && h.Backpack.Name != ""
	e.More, e.Omitted = omitted(h, q.UID != "")
	if e.Known {
		e.Backpack = h.Backpack
	}
	e.summarize(q, h)
	e.Summary = Printable(e.Summary)
	return e, nil
}

// Validate reports why the question cannot be asked.
func (q Question) Validate() error {
	switch {
	case q.UID != "" && q.Source == "" && q.ID == "":
		return grants.CheckID("the user's id", q.UID)
	case q.UID != "" || q.Source == "":
		return store.RequestError("ask about either a user, or a source and an id")
	case grants.Amends(q.Source):
		return store.RequestError("refunds and reversals are part of their order's story; ask about the order")
	case q.Source == grants.TypeCampaign:
		name, uid, _ := strings.Cut(q.ID, ":")
		if grants.CheckName("", name) != nil || grants.CheckID("", uid) != nil {
			return store.RequestError("the id of a campaign's grant is <campaign>:<uid>, such as new-year:20001")
		}
		return nil
	case q.Source == grants.TypeAdjustment && !strings.Contains(q.ID, ":"):
		return store.RequestError("the id of an adjustment is <id>:<uid>, such as T4711:20001")
	}
	return cmp.Or(grants.CheckName("the source", q.Source), grants.CheckOrderID("the id", q.ID))
}

// Subject names a boundary as support would.
func Subject(source, id string) string {
	switch {
	case id == "":
		return "an event of type " + source
	case source == grants.TypePurchase:
		return "order " + grants.Quote(id)
	case source == grants.TypeLike:
		return "message " + grants.Quote(id)
	case source == grants.TypeRegistration:
		return "the registration of " + grants.Quote(id)
	}
	return source + " " + grants.Quote(id)
}

func (e *Explanation) summarize(q Question, h *report.History) {
	it := capital(e.Subject)
	switch {
	case h.Erasure != nil && h.Erasure.Unfinished:
		e.Known, e.Summary = true, it+" is being erased. If that was cut short, repeat `grantworker user erase`."
	case h.Erasure != nil:
		e.Known, e.Summary = true, fmt.Sprintf("%s was erased. The figures that remain are under the uid %s.", it, h.Erasure.Pseudonym)
	case !e.Known && q.UID == "" && h.Rules.Source(q.Source) == nil:
		e.Summary = fmt.Sprintf("Nothing is known of %s, and the catalog declares no source named %s.", e.Subject, q.Source)
	case !e.Known:
		e.Summary = "Nothing is known of " + e.Subject + ". Ids are case-sensitive. If this one is right, " +
			"its event was never sent, is still waiting in the stream, or is parked as malformed without its id."
	case q.UID != "":
		e.Summary = fmt.Sprintf("%s has %s and %s.", it, Count(h.Totals.Rows, "backpack row"), Count(h.Totals.Parked, "parked event"))
	case len(h.Entries) > 0:
		r := h.Entries[0]
		e.Outcome, e.Reason, e.Summary = r.Outcome(), r.Reason, it+" "+outcomeWords(r)+"."
	case len(h.Parked) > 0:
		p := h.Parked[0]
		e.Outcome, e.Reason, e.Summary = grants.Parked, p.Reason, fmt.Sprintf("%s is parked (%s): %s.", it, p.Reason, p.Detail)
	case h.Message != nil:
		e.Outcome, e.Summary = grants.Counted, it+" has not earned its reward yet."
	default:
		e.Summary = it + " was never settled: a person discarded or corrected its event."
	}
	if h.Message != nil {
		e.Summary += " " + likes(h)
	}
	if len(h.Entries) > 0 && q.UID == "" && len(h.Parked) > 0 {
		e.Summary += fmt.Sprintf(" It also has %s.", Count(h.Totals.Parked, "parked event"))
	}
}

func outcomeWords(r *decide.Entry) string {
	user := "user " + grants.Quote(r.UID)
	switch {
	case r.AwaitsOrder() && r.Refunded():
		return "has not come, but its refund has, so it will be refused"
	case r.AwaitsOrder():
		return "has not come. Its refund has, and was undone"
	case isTake(r):
		return "took items from " + user
	case r.Reason != "" && r.Reason != grants.Refunded && !r.RefundedAt.IsZero():
		return "was refused to " + user + ": " + refusalWords(r) + ". It has a refund too"
	case r.Reason != "":
		return "was refused to " + user + ": " + refusalWords(r)
	case r.Refunded():
		return "was granted to " + user + " and then revoked"
	case r.Partly:
		return "was granted to " + user + " and then partly revoked"
	case len(r.Refunds()) > 0:
		return "was granted to " + user + ", and each refund of it has been undone"
	case r.Source == grants.SourceLike:
		return "earned " + user + " its reward"
	}
	return "was granted to " + user
}

func likes(h *report.History) string {
	m := h.Message
	text := fmt.Sprintf("Counted for its author %s: %s, and a highest like_count of %s.",
		grants.Quote(m.AuthorUID), Count(m.Likers, "different liker"), Number(m.LikeCount))
	switch reward := h.Rules.Catalog.Rewards.Like; {
	case len(h.Entries) > 0:
		return text + " Later likes are not counted."
	case reward != nil:
		return fmt.Sprintf("%s The reward comes when either is more than %s.", text, Number(reward.MoreThan))
	}
	return text
}

func omitted(h *report.History, ofUser bool) (more int64, words string) {
	var parts []string
	note := func(total int64, shown int, noun string) {
		if n := total - int64(shown); n > 0 {
			more, parts = more+n, append(parts, Count(n, "older "+noun))
		}
	}
	var rows, refusals, corrections int
	for _, e := range h.Entries {
		corrections += len(slices.DeleteFunc(slices.Clone(e.Lines), func(l *decide.Line) bool {
			return l.Purpose != decide.ForRefund && l.Purpose != decide.ForTake && l.Quantity >= 0
		}))
		if n := len(e.Rows()); n > 0 {
			rows += n
		} else {
			refusals++
		}
	}
	if !ofUser { // The totals of a boundary leave out its own lines, which are all told.
		corrections = len(h.Corrections)
	}
	note(h.Totals.Rows, rows, "backpack row")
	note(h.Totals.EmptyReceipts, refusals, "refusal")
	note(h.Totals.Spends, len(h.Spends), "spend")
	note(h.Totals.Corrections, corrections, "correction")
	note(h.Totals.Expiries, len(h.Expiries), "ended row")
	note(h.Totals.Parked, len(h.Parked), "parked event")
	note(h.Totals.Dismissed, len(h.Dismissed), "dismissed event")
	note(h.Totals.Actions, len(slices.DeleteFunc(slices.Clone(h.Actions), func(a action.Record) bool { return a.Campaign != "" })), "operator action")
	return more, strings.Join(parts, ", ")
}

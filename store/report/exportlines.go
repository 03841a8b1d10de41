package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/internal/ledger"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// ExportedLine is a line of the ledger. Lines with the same source and business id belong together.
type ExportedLine struct {
	At time.Time `json:"at"`
	// Kind is granted, spent, taken_back, returned, expired, refused, denied, amended or received.
	Kind       string `json:"kind"`
	Text       string `json:"text"`
	Source     string `json:"source"`
	BusinessID string `json:"business_id"`
	ItemID     int64  `json:"item_id,omitzero"`
	Item       string `json:"item,omitempty"`
	Quantity   int64  `json:"quantity,omitzero"`
	// Now is what has become of a grant.
	Now *ExportedRow `json:"now,omitzero"`
	// Purpose says why units were taken, and the next two which grant had given them.
	Purpose         string `json:"purpose,omitempty"`
	GrantSource     string `json:"grant_source,omitempty"`
	GrantBusinessID string `json:"grant_business_id,omitempty"`
	// PassSeconds is the time that a pass's line added or took.
	PassSeconds float64 `json:"pass_seconds,omitzero"`
	// Act is set on the first line of a refund, a reversal or an operator's like of those.
	Act      string `json:"act,omitempty"`
	RefundID string `json:"refund_id,omitempty"`
	// Asked and Bundles are lists such as 1:2,10:500 (item:quantity).
	Asked      string    `json:"asked,omitempty"`
	Bundles    string    `json:"bundles,omitempty"`
	Reason     string    `json:"reason,omitempty"`
	Detail     string    `json:"detail,omitempty"`
	ReceivedAt time.Time `json:"received_at,omitzero"`
	Imported   bool      `json:"imported,omitzero"`
	// Balance is what a request was told that the user had left.
	Balance int64 `json:"balance,omitzero"`
}

// ExportedRow is where the units of a grant are.
type ExportedRow struct {
	Remaining  int64     `json:"remaining"`
	Spent      int64     `json:"spent"`
	TakenBack  int64     `json:"taken_back"`
	Expired    int64     `json:"expired"`
	Refunded   int64     `json:"refunded"`
	ValidUntil time.Time `json:"valid_until,omitzero"`
}

func (x *exporter) queueLines() {
	var (
		s       ledger.LineScanner
		receipt ExportedLine
	)
	x.t.QueueRows(`select `+ledger.LineColumns+`, asked, bundles, reason, detail, received_at, imported, balance
		from grantworker.ledger where uid = $1 order by settled_at, source, business_id, line`,
		[]any{x.uid}, append(s.Fields(), (*zeronull.Text)(&receipt.Asked), (*zeronull.Text)(&receipt.Bundles), (*zeronull.Text)(&receipt.Reason),
			(*zeronull.Text)(&receipt.Detail), pg.OrZero(&receipt.ReceivedAt), &receipt.Imported, (*zeronull.Int8)(&receipt.Balance)),
		func() error {
			l, err := s.Line()
			if err != nil {
				return err
			}
			return x.write(x.line(&l, receipt))
		})
}

func (x *exporter) sourceName(source int32) string {
	if source == grants.SourceRequest {
		return "request"
	}
	return x.t.Rules.SourceName(source)
}

// line completes e, which has the fields of a receipt.
func (x *exporter) line(l *decide.Line, e ExportedLine) ExportedLine {
	e.At, e.ReceivedAt, e.Source, e.BusinessID = l.At.UTC(), e.ReceivedAt.UTC(), x.sourceName(l.Source), l.BusinessID
	e.ItemID, e.Item, e.Quantity = l.ItemID, itemName(x.t.Rules, l.ItemID), max(l.Quantity, -l.Quantity)
	e.Purpose, e.PassSeconds = string(l.Purpose), l.PassTime.Abs().Seconds()
	if l.From.Source != 0 {
		e.GrantSource, e.GrantBusinessID = x.sourceName(l.From.Source), l.From.BusinessID
	}
	if a := l.Amendment; a != nil {
		e.Act, e.RefundID = string(a.Act), a.RefundID
	}
	if l.IsRow() {
		e.Now = &ExportedRow{l.Remaining, l.Spent(), l.Revoked, l.Expired, l.Refunded, l.End(x.t.Rules).UTC()}
		if end := e.Now.ValidUntil; !end.IsZero() && !end.After(x.t.Now) {
			e.Now.Remaining, e.Now.Expired = 0, l.Expired+l.Remaining
		}
	}
	e.Kind, e.Text = lineWords(l, &e)
	return e
}

var purposeWords = map[decide.Purpose]string{
	decide.ForRename: " on a new name", decide.ForImport: " in an earlier system", decide.ForBuy: " on a purchase",
}

func lineWords(l *decide.Line, e *ExportedLine) (kind, text string) {
	units, cause := fmt.Sprintf("%d × %s", e.Quantity, e.Item), e.Source+" "+grants.Quote(e.BusinessID)
	why := cmp.Or(e.Detail, strings.ReplaceAll(e.Reason, "_", " "))
	switch {
	case l.IsRow():
		return "granted", fmt.Sprintf("Got %s from %s.", units, cause)
	case l.Quantity < 0:
		return "returned", fmt.Sprintf("Got back %s that had been taken for %s.", units, cause)
	case l.Quantity > 0 && l.Purpose.Spends():
		return "spent", fmt.Sprintf("Spent %s%s.", units, purposeWords[l.Purpose])
	case l.Purpose == decide.ForExpiry:
		return "expired", units + " expired."
	case l.Quantity > 0:
		return "taken_back", fmt.Sprintf("Had %s taken back for %s.", units, cause)
	case l.Amendment != nil:
		return "amended", fmt.Sprintf("The %s of %s was recorded.", e.Act, cause)
	case e.Reason != "" && l.Source == grants.SourceRequest:
		return "denied", fmt.Sprintf("A request to %s was denied: %s.", l.Purpose, why)
	case e.Reason != "":
		return "refused", fmt.Sprintf("Got nothing from %s: %s.", cause, why)
	}
	return "received", fmt.Sprintf("An event about %s was received.", cause)
}

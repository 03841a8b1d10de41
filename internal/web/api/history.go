package api

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/report"
)

type History struct {
	Entries []HistoryEntry `json:"entries" nullable:"false"`
	Next    string         `json:"next,omitempty" doc:"The cursor of the next page. Absent on the last."`
}

type HistoryEntry struct {
	At         time.Time `json:"at"`
	Kind       string    `json:"kind" enum:"grant,spend,refund,return,take,expiry" doc:"Only a grant and a return add units. Any kind but a grant has one entry for each grant that it changed."`
	ItemID     int64     `json:"item_id"`
	Name       string    `json:"name"`
	Quantity   int64     `json:"quantity"`
	Source     string    `json:"source" doc:"With business_id, the receipt of the grant that was made or drawn on."`
	BusinessID string    `json:"business_id"`
	Remaining  *int64    `json:"remaining,omitempty" nullable:"false" doc:"What is left of a grant today."`
	Revoked    int64     `json:"revoked,omitempty" doc:"What stands taken back in a grant's name, from its own units or from others."`
	Expired    int64     `json:"expired,omitempty" doc:"What has ended of a grant."`
	ValidUntil time.Time `json:"valid_until,omitzero" required:"false" doc:"When a grant ends."`
	Purpose    string    `json:"purpose,omitempty" enum:"use,rename,import,buy" doc:"What a spend was for. A return of a price has buy."`
	Reason     string    `json:"reason,omitempty" doc:"The one that the caller gave for a spend."`
	Cause      string    `json:"cause,omitempty" doc:"The path of the receipt behind a refund, a return, a take or a buy's price."`
}

type historyInput struct {
	UserPath
	Limit   int    `query:"limit" default:"50" minimum:"1" maximum:"500"`
	Cursor  string `query:"cursor" doc:"The next of the page before."`
	Refunds bool   `query:"refunds" doc:"Also list what refunds took and reversals returned. A grant's revoked sums those up either way."`
}

func (s *server) history(ctx context.Context, in *historyInput) (*reply[History], error) {
	place, err := parseCursor(in.Cursor)
	if err != nil {
		return nil, invalid(err)
	}
	page, err := report.Page(ctx, s.Store, report.PageQuery{UID: in.UID.text, Before: place, Limit: in.Limit, Refunds: in.Refunds})
	if err != nil {
		return nil, err
	}
	history := History{Entries: make([]HistoryEntry, len(page.Lines)), Next: cursor(page.Next)}
	for i := range page.Lines {
		history.Entries[i] = historyEntry(page.Rules, &page.Lines[i])
	}
	return &reply[History]{history}, nil
}

func historyEntry(rules *catalog.Rules, l *report.PageLine) HistoryEntry {
	e := HistoryEntry{
		At: l.At.UTC(), Kind: string(l.Purpose), ItemID: l.ItemID, Name: described(rules, l.ItemID).Name, Quantity: l.Quantity,
		Revoked: l.Revoked, Expired: l.Expired, ValidUntil: l.EndsAt.UTC(), Reason: l.Reason,
	}
	grant := l.From
	if l.IsRow() {
		e.Kind, e.Remaining, grant = "grant", &l.Remaining, l.Boundary
	}
	e.Source, e.BusinessID = rules.SourceName(grant.Source), grant.BusinessID
	if l.Purpose.Spends() {
		e.Kind, e.Purpose = "spend", string(l.Purpose)
	}
	if l.Quantity < 0 {
		e.Kind, e.Quantity = "return", -l.Quantity
	}
	if l.Purpose == decide.ForBuy {
		e.Cause = receiptPath(grants.TypeExchange, l.BusinessID)
	} else if l.Purpose == decide.ForRefund || l.Purpose == decide.ForTake {
		e.Cause = receiptPath(rules.SourceName(l.Source), l.BusinessID)
	}
	return e
}

func cursor(last report.Cursor) string {
	if last == (report.Cursor{}) {
		return ""
	}
	data := binary.BigEndian.AppendUint64(nil, uint64(last.At.UnixMicro()))
	data = binary.BigEndian.AppendUint32(data, uint32(last.Source))
	data = binary.BigEndian.AppendUint32(data, uint32(last.Number))
	data = binary.BigEndian.AppendUint64(data, uint64(last.EndedItem))
	return base64.RawURLEncoding.EncodeToString(append(data, last.BusinessID...))
}

var errCursor = errors.New("cursor is not the next of an earlier page")

func parseCursor(text string) (p report.Cursor, err error) {
	if text == "" {
		return p, nil
	}
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(data) <= 24 {
		return p, errCursor
	}
	p.At = time.UnixMicro(int64(binary.BigEndian.Uint64(data))).UTC()
	p.Source, p.Number = int32(binary.BigEndian.Uint32(data[8:])), int32(binary.BigEndian.Uint32(data[12:]))
	p.EndedItem, p.BusinessID = int64(binary.BigEndian.Uint64(data[16:])), string(data[24:])
	// No line has the source 0, which is what the cursors of the earlier release decode to.
	if p.Source == 0 || p.At.Year() < 1 || p.At.Year() > 9999 || !utf8.ValidString(p.BusinessID) || strings.ContainsRune(p.BusinessID, 0) {
		return report.Cursor{}, errCursor
	}
	return p, nil
}

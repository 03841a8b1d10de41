package api

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/report"
)

type History struct {
	Entries []HistoryEntry `json:"entries" nullable:"false"`
	Next    string         `json:"next,omitempty" doc:"The cursor of the next page. Absent on the last."`
}

type HistoryEntry struct {
	At         time.Time `json:"at"`
	Kind       string    `json:"kind" enum:"grant,spend" doc:"A spend has one entry for each grant that it drew on."`
	ItemID     int64     `json:"item_id"`
	Name       string    `json:"name"`
	Quantity   int64     `json:"quantity"`
	Source     string    `json:"source" doc:"With business_id, the receipt of the grant that was made or drawn on."`
	BusinessID string    `json:"business_id"`
	Remaining  *int64    `json:"remaining,omitempty" nullable:"false" doc:"What is left of a grant today."`
	Revoked    int64     `json:"revoked,omitempty" doc:"What was taken back of a grant."`
	Purpose    string    `json:"purpose,omitempty" enum:"use,rename,import"`
}

type historyInput struct {
	UserPath
	Limit  int    `query:"limit" default:"50" minimum:"1" maximum:"500"`
	Cursor string `query:"cursor" doc:"The next of the page before."`
}

func (s *server) history(ctx context.Context, in *historyInput) (*reply[History], error) {
	place, err := parseCursor(in.Cursor)
	if err != nil {
		return nil, invalid(err)
	}
	entries, rules, err := report.Page(ctx, s.Store, in.UID.text, place, in.Limit+1)
	if err != nil {
		return nil, err
	}
	page := History{Entries: []HistoryEntry{}}
	if len(entries) > in.Limit {
		entries, page.Next = entries[:in.Limit], cursor(entries[in.Limit-1])
	}
	for _, e := range entries {
		entry := HistoryEntry{
			At: e.At.UTC(), Kind: "spend", ItemID: e.ItemID, Name: described(rules, e.ItemID).Name, Quantity: e.Quantity,
			Revoked: e.Revoked, Purpose: string(e.Purpose),
		}
		grant := e.From
		if e.IsRow() {
			entry.Kind, entry.Remaining, grant = "grant", &e.Remaining, e.Boundary
		}
		entry.Source, entry.BusinessID = rules.SourceName(grant.Source), grant.BusinessID
		page.Entries = append(page.Entries, entry)
	}
	return &reply[History]{page}, nil
}

func cursor(last decide.Line) string {
	data := binary.BigEndian.AppendUint64(nil, uint64(last.At.UnixMicro()))
	data = binary.BigEndian.AppendUint32(data, uint32(last.Source))
	data = binary.BigEndian.AppendUint32(data, uint32(last.Number))
	return base64.RawURLEncoding.EncodeToString(append(data, last.BusinessID...))
}

var errCursor = errors.New("cursor is not the next of an earlier page")

func parseCursor(text string) (p report.Cursor, err error) {
	if text == "" {
		return p, nil
	}
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(data) <= 16 {
		return p, errCursor
	}
	p.At = time.UnixMicro(int64(binary.BigEndian.Uint64(data))).UTC()
	p.Source, p.Number, p.BusinessID = int32(binary.BigEndian.Uint32(data[8:])), int32(binary.BigEndian.Uint32(data[12:])), string(data[16:])
	// No line has the source 0, which is what the cursors of the earlier release decode to.
	if p.Source == 0 || p.At.Year() < 1 || p.At.Year() > 9999 || !utf8.ValidString(p.BusinessID) || strings.ContainsRune(p.BusinessID, 0) {
		return report.Cursor{}, errCursor
	}
	return p, nil
}

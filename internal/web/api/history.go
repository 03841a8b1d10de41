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
	"github.com/grantworker/grantworker/store"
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
	entries, rules, err := s.Store.Ledger(ctx, in.UID.text, place, in.Limit+1)
	if err != nil {
		return nil, err
	}
	page := History{Entries: []HistoryEntry{}}
	if len(entries) > in.Limit {
		entries, page.Next = entries[:in.Limit], cursor(entries[in.Limit-1].LedgerPlace)
	}
	for _, e := range entries {
		boundary, _, _ := grants.ParseKey(e.Key) // a bad key is for audit to report
		entry := HistoryEntry{
			At: e.At.UTC(), Kind: "spend", ItemID: e.ItemID, Name: described(rules, e.ItemID).Name, Quantity: e.Quantity,
			Source: rules.SourceName(boundary.Source), BusinessID: boundary.BusinessID, Revoked: e.Revoked, Purpose: e.Purpose,
		}
		if e.SpendID == 0 {
			entry.Kind, entry.Remaining = "grant", &e.Remaining
		}
		page.Entries = append(page.Entries, entry)
	}
	return &reply[History]{page}, nil
}

func cursor(p store.LedgerPlace) string {
	data := binary.BigEndian.AppendUint64(nil, uint64(p.At.UnixMicro()))
	data = binary.BigEndian.AppendUint64(data, uint64(p.SpendID))
	return base64.RawURLEncoding.EncodeToString(append(data, p.Key...))
}

var errCursor = errors.New("cursor is not the next of an earlier page")

func parseCursor(text string) (p store.LedgerPlace, err error) {
	if text == "" {
		return p, nil
	}
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(data) <= 16 {
		return p, errCursor
	}
	p.At = time.UnixMicro(int64(binary.BigEndian.Uint64(data))).UTC()
	p.SpendID, p.Key = int64(binary.BigEndian.Uint64(data[8:])), string(data[16:])
	if p.At.Year() < 1 || p.At.Year() > 9999 || !utf8.ValidString(p.Key) || strings.ContainsRune(p.Key, 0) {
		return store.LedgerPlace{}, errCursor
	}
	return p, nil
}

package operate

import (
	"context"
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/report"
)

// FiguresTable lays figures out under their headings, with a column for each thing that
// was asked for. text and number write the cells.
func FiguresTable(q report.FiguresQuery, f report.Figures, text func(string) string, number func(int64) string) [][]string {
	row := func(day, source, itemID, item string, units ...string) (cells []string) {
		if q.ByDay {
			cells = append(cells, day)
		}
		if q.BySource {
			cells = append(cells, source)
		}
		if q.ByItem {
			cells = append(cells, itemID, item)
		}
		return append(cells, units...)
	}
	table := [][]string{row("day", "source", "item_id", "item", "granted", "taken_back", "spent", "expired", "outstanding")}
	for _, r := range f.Rows {
		table = append(table, row(r.Day, text(r.Source), digits(r.ItemID), text(r.Item),
			number(r.Granted), number(r.TakenBack), number(r.Spent), number(r.Expired), number(r.Outstanding)))
	}
	return table
}

func digits(n int64) string { return strconv.FormatInt(n, 10) }

// WriteFigures writes figures as CSV.
func WriteFigures(w io.Writer, q report.FiguresQuery, f report.Figures) error {
	return csv.NewWriter(w).WriteAll(FiguresTable(q, f, asText, digits))
}

// WriteRecipients streams a campaign's recipients as CSV. It writes nothing for an unknown campaign.
func WriteRecipients(ctx context.Context, w io.Writer, s *store.Store, campaign string) error {
	out := csv.NewWriter(w)
	_ = out.Write([]string{"uid", "outcome", "reason", "at", "due_at", "items"}) // This only fills the buffer.
	stamp := func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return t.UTC().Format(time.RFC3339)
	}
	err := report.EachRecipient(ctx, s, campaign, func(r report.Recipient) error {
		// A spreadsheet would read 10:5 as a time of day.
		items := strings.NewReplacer(":", "x", ",", " ").Replace(r.Given)
		return out.Write([]string{noFormula(r.UID), string(r.Outcome), string(r.Reason), stamp(r.At), stamp(r.DueAt), items})
	})
	if err != nil {
		return err
	}
	out.Flush()
	return out.Error()
}

// noFormula puts an apostrophe before what a spreadsheet would run as a formula.
func noFormula(cell string) string {
	if strings.IndexAny(strings.TrimSpace(cell), "=+-@＝＋－＠") == 0 {
		return "'" + Printable(cell)
	}
	return Printable(cell)
}

// asText also does so for what a spreadsheet would turn into a number, such as 007, 1/2, 50% or 1e3.
func asText(cell string) string {
	if _, err := strconv.ParseFloat(cell, 64); cell != "" && (err == nil || !strings.ContainsFunc(cell, unicode.IsLetter)) {
		return "'" + Printable(cell)
	}
	return noFormula(cell)
}

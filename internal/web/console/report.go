package console

import (
	"cmp"
	"io"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/report"
)

const defaultReportDays, maxReportDays = 14, 366

// reportPage charts one item, since the units of different items do not add up.
type reportPage struct {
	Filters        []field
	Timezone, File string
	Item           figuresLine
	Chart          dayChart
	// Days and Sources are the item's. Days has the newest first.
	Days, Sources, Items []figuresLine
}

type figuresLine struct {
	Label, URL string
	report.Units
}

// reportSpan reads the days that are asked for, in the catalog's time zone.
func (c *console) reportSpan(v *visit) (q report.FiguresQuery, err error) {
	rules, err := c.Store.Rules(v.r.Context())
	if err != nil {
		return q, err
	}
	// The days are counted in UTC, where each has a midnight.
	since, until, err := v.days()
	if err != nil {
		return q, err
	}
	year, month, day := time.Now().In(rules.Zone).Date()
	if tomorrow := time.Date(year, month, day+1, 0, 0, 0, 0, time.UTC); until.IsZero() || until.After(tomorrow) {
		until = tomorrow
	}
	if since = cmp.Or(since, until.AddDate(0, 0, -defaultReportDays)); !since.Before(until) || since.AddDate(0, 0, maxReportDays).Before(until) {
		return q, store.RequestErrorf("choose from 1 to %d days, up to today; `grantworker report` takes any span", maxReportDays)
	}
	q.Since, q.Until, q.Zone, q.ByItem = catalog.DayStart(since, rules.Zone), catalog.DayStart(until, rules.Zone), rules.Zone, true
	return q, nil
}

func (c *console) report(v *visit) error {
	q, err := c.reportSpan(v)
	if err != nil {
		return err
	}
	itemID, err := v.number("item", "the item")
	if err != nil {
		return err
	}
	q.BySource = true
	bySource, err := report.ReadFigures(v.r.Context(), c.Store, q)
	if err != nil {
		return err
	}
	q.BySource, q.ByDay = false, true
	byDay, err := report.ReadFigures(v.r.Context(), c.Store, q)
	if err != nil {
		return err
	}
	rules, totals := c.Store.KnownRules(), map[int64]report.Units{}
	for _, row := range bySource.Rows {
		totals[row.ItemID] = totals[row.ItemID].Plus(row.Units)
	}
	p := reportPage{Timezone: q.Zone.String(), File: home + "/report/figures.csv?" + v.r.URL.RawQuery}
	busiest := func(a, b int64) int {
		return cmp.Or(cmp.Compare(totals[b].Granted, totals[a].Granted), cmp.Compare(a, b))
	}
	for _, id := range slices.SortedFunc(maps.Keys(totals), busiest) {
		itemID = cmp.Or(itemID, id)
		p.Items = append(p.Items, figuresLine{itemName(rules, id), with(v.Here(), "item", strconv.FormatInt(id, 10)), totals[id]})
	}
	p.Item = figuresLine{Label: itemName(rules, itemID), Units: totals[itemID]}
	p.addItem(q, itemID, slices.Concat(bySource.Rows, byDay.Rows))
	p.Filters = v.filled([]field{
		{Name: "item", Label: "Item", Value: strconv.FormatInt(itemID, 10), Options: itemOptions(rules, func(item *catalog.Item) bool { return item.Kind != catalog.Bundle })},
		{Name: "from", Label: "From", Type: "date", Value: q.Since.Format(time.DateOnly)},
		{Name: "to", Label: "To", Type: "date", Value: q.Until.Add(-time.Second).Format(time.DateOnly)},
	})
	return v.show(http.StatusOK, "report", "Report", p)
}

// addItem takes an item's rows, each of which is a source's or a day's. A day may have none.
func (p *reportPage) addItem(q report.FiguresQuery, itemID int64, rows []report.FiguresRow) {
	byDay := map[string]report.Units{}
	for _, row := range rows {
		if row.ItemID == itemID && row.Day == "" {
			p.Sources = append(p.Sources, figuresLine{Label: row.Source, Units: row.Units})
		} else if row.ItemID == itemID {
			byDay[row.Day] = row.Units
		}
	}
	for day := q.Since.Add(12 * time.Hour); day.Before(q.Until); day = day.AddDate(0, 0, 1) { // Some days have no midnight.
		p.Days = append(p.Days, figuresLine{Label: day.Format("2 Jan"), Units: byDay[day.Format(time.DateOnly)]})
	}
	p.Chart = newDayChart(p.Days)
	slices.Reverse(p.Days)
}

func (c *console) reportFile(v *visit) error {
	q, err := c.reportSpan(v)
	if err != nil {
		return err
	}
	q.ByDay, q.BySource = true, true
	figures, err := report.ReadFigures(v.r.Context(), c.Store, q)
	if err != nil {
		return err
	}
	return v.download("report.csv", func(w io.Writer) error { return operate.WriteFigures(w, q, figures) })
}

// dayChart has a pair of bars for each day: what was granted, and what was spent.
type dayChart struct {
	Days             []dayBars
	Width, Top, Half int64
	First, Last      string
}

type dayBars struct {
	figuresLine
	X int64
	// The heights go up from the axis, and are rounded up so that a single unit shows.
	In, Out int64
}

func newDayChart(days []figuresLine) dayChart {
	c := dayChart{Width: int64(len(days)) * barStep, First: days[0].Label, Last: days[len(days)-1].Label}
	for _, day := range days {
		c.Top = max(c.Top, day.Granted, day.Spent)
	}
	c.Top = roundUp(c.Top)
	c.Half = c.Top / 2
	height := func(n int64) int64 { return int64(math.Ceil(float64(max(n, 0)) / float64(c.Top) * chartHeight)) }
	for i, day := range days {
		c.Days = append(c.Days, dayBars{day, int64(i) * barStep, height(day.Granted), height(day.Spent)})
	}
	return c
}

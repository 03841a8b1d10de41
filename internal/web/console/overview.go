package console

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/store/report"
)

type overview struct {
	operate.Status
	Chart chart
	Lanes []lane
	// Waiting has the parked events by what they wait for, and Pressing those that need someone.
	Waiting  [operate.DueTime + 1]parkedGroup
	Pressing []parkedGroup
}

type lane struct {
	operate.LaneStatus
	Stalled bool
}

type parkedGroup struct {
	Title, Need, Tone, URL string
	Events                 int64
	Reasons                []report.ParkedSummary
}

// parkedGroups are the empty groups. Only those that have a Need are pressing.
var parkedGroups = [...]parkedGroup{
	operate.Person:        {Title: "Need a person", Need: "a person", Tone: "warn"},
	operate.CatalogChange: {Title: "Wait for the catalog", Need: "a change to the catalog", Tone: "warn"},
	operate.CauseToPass:   {Title: "Go on by themselves", Tone: "calm"},
	operate.DueTime:       {Title: "Scheduled", Tone: "calm"},
}

func (c *console) overview(v *visit) error {
	status, err := operate.ReadStatus(v.r.Context(), c.Store, c.JetStream, c.Namespace, c.RedisProblem() != nil)
	if err != nil {
		return err
	}
	minutes, err := report.LastHour(v.r.Context(), c.Store)
	if err != nil {
		return err
	}
	if v.value("refresh") != "off" {
		v.Refresh = refreshSeconds
	}
	title := "Overview"
	if n := len(status.Problems); n > 0 { // A tab in the background shows this too.
		title = operate.Count(int64(n), "problem") + " · " + title
	}
	return v.show(http.StatusOK, "overview", title, newOverview(status, minutes))
}

func newOverview(status operate.Status, minutes []report.MinuteCount) overview {
	o := overview{Status: status, Chart: newChart(minutes), Waiting: parkedGroups}
	if status.Stream != nil {
		for _, l := range status.Stream.Lanes {
			o.Lanes = append(o.Lanes, lane{l, slices.ContainsFunc(status.Problems, func(p operate.Problem) bool { return p.Lane == l.Lane })})
		}
	}
	for i := range o.Waiting {
		group := &o.Waiting[i]
		var reasons []string
		for _, count := range o.Parked {
			if operate.WaitsFor(count.Reason) == operate.Awaited(i) {
				group.Events, group.Reasons, reasons = group.Events+count.Events, append(group.Reasons, count), append(reasons, string(count.Reason))
			}
		}
		if group.URL = with(parkedPath, "reason", strings.Join(reasons, ",")); group.Events > 0 && group.Need != "" {
			o.Pressing = append(o.Pressing, *group)
		}
	}
	return o
}

// The chart's size in SVG units. It is stretched to fit, so its labels are HTML.
const barStep, chartHeight = 10, 100

type chart struct {
	Bars       []bar
	Total      int64
	Top, Half  int64
	TimeLabels []time.Time
}

type bar struct {
	report.MinuteCount
	X, Y, Height int64
}

func newChart(minutes []report.MinuteCount) chart {
	var c chart
	for _, m := range minutes {
		c.Total, c.Top = c.Total+m.Events, max(c.Top, m.Events)
	}
	c.Top = roundUp(c.Top)
	c.Half = c.Top / 2
	for i, m := range minutes {
		height := (m.Events*chartHeight + c.Top - 1) / c.Top // rounded up, so that a single grant shows
		c.Bars = append(c.Bars, bar{m, int64(i)*barStep + 1, chartHeight - height, height})
		if i%15 == 0 {
			c.TimeLabels = append(c.TimeLabels, m.Minute)
		}
	}
	return c
}

// roundUp returns an even, round number that is at least n.
func roundUp(n int64) int64 {
	step := int64(2)
	for 5*step < n {
		step *= 10
	}
	return max(1, (n+step-1)/step) * step
}

package console

import (
	"net/http"
	"time"

	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/store/report"
)

type overview struct {
	operate.Status
	Chart        chart
	ParkedEvents int64
	Lanes        []lane
}

type lane struct {
	Name string
	Lag  int64
	Wait time.Duration
}

func (c *console) overview(v *visit) error {
	status, err := operate.ReadStatus(v.r.Context(), c.Store, c.JetStream, c.Namespace)
	if err != nil {
		return err
	}
	minutes, err := report.LastHour(v.r.Context(), c.Store)
	if err != nil {
		return err
	}
	o := overview{Status: status, Chart: newChart(minutes)}
	for _, parked := range status.Parked {
		o.ParkedEvents += parked.Events
	}
	if status.Stream != nil {
		for _, l := range status.Stream.Lanes {
			shown := lane{Name: string(l.Lane), Lag: int64(l.Lag)}
			if !l.Oldest.IsZero() {
				shown.Wait = max(status.At.Sub(l.Oldest), 0).Round(time.Second)
			}
			o.Lanes = append(o.Lanes, shown)
		}
	}
	return show(v, http.StatusOK, "overview", "Overview", o)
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

// tones are the stylesheet's colours for what parked events wait for.
var tones = map[operate.Awaited]string{operate.Person: "warn", operate.CatalogChange: "warn", operate.CauseToPass: "calm", operate.DueTime: "calm"}

package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// results holds each trial's samples, one for each round.
type results map[*trial][]sample

func value(s sample) float64 { return s.value }

// An amount is a figure that a sample has beside its value. Its highest counts.
type amount struct {
	unit string
	of   func(sample) float64
}

var (
	memory       = &amount{"MB", func(s sample) float64 { return s.peakMB }}
	slowest      = &amount{"ms, slowest request", func(s sample) float64 { return s.slowestMS }}
	eventStream  = &amount{"B in GRANTS", func(s sample) float64 { return s.eventBytes }}
	resultStream = &amount{"B in GRANT_RESULTS", func(s sample) float64 { return s.resultBytes }}
)

func (r results) spread(t *trial, field func(sample) float64) (lowest, median, highest float64) {
	var all []float64
	for _, s := range r[t] {
		all = append(all, field(s))
	}
	slices.Sort(all)
	n := len(all)
	return all[0], (all[(n-1)/2] + all[n/2]) / 2, all[n-1]
}

func (r results) median(t *trial, field func(sample) float64) float64 {
	_, median, _ := r.spread(t, field)
	return median
}

func (r results) print(out io.Writer, trials []*trial, chosen []target) {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer w.Flush()
	fmt.Fprintln(w, "\nWork\tContender\tSize\tMedian\tRange\tCPU µs each: own\tPostgres\tNATS\tRedis\tPeak MB")
	var cut bool
	for _, t := range trials {
		lowest, median, highest := r.spread(t, value)
		size := figure(r.median(t, func(s sample) float64 { return float64(s.count) }))
		if r[t][0].partial {
			size, cut = size+"*", true
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s %s\t%s to %s", t.name, t.who.title, size, figure(median), r[t][0].unit, figure(lowest), figure(highest))
		for i := range meteredProcesses {
			fmt.Fprint(w, "\t", figure(r.median(t, func(s sample) float64 { return s.cpu[i].Seconds() * 1e6 / float64(s.count) })))
		}
		_, _, peak := r.spread(t, memory.of)
		fmt.Fprintf(w, "\t%s\n", figure(peak))
	}
	if cut {
		fmt.Fprintln(w, "* A slow contender drains a smaller backlog of the same mix; -full gives it the whole.")
	}

	fmt.Fprintln(w, "\nWork\tAgainst\tResult\tBy round\tFloor\tGoal\tVerdict")
	for _, t := range chosen {
		if len(r[t.of]) > 0 && (t.against == nil || len(r[t.against]) > 0) {
			fmt.Fprintln(w, r.judge(t))
		}
	}
}

// judge returns the target's line. A ratio of rates must reach its floor; a time,
// a ratio of times or a size must stay within it.
func (r results) judge(t target) string {
	against, got, unit := "-", r.median(t.of, value), " "+r[t.of][0].unit
	switch {
	case t.amount != nil:
		_, _, got = r.spread(t.of, t.amount.of)
		unit = " " + t.amount.unit
	case t.against != nil:
		against, got, unit = t.against.String(), got/r.median(t.against, value), "×"
	}
	bound, meets := "≤ ", func(limit float64) bool { return got <= limit }
	if t.against != nil && !t.times {
		bound, meets = "", func(limit float64) bool { return got >= limit }
	}
	line := fmt.Sprintf("%s\t%s\t%.2f%s\t%s\t", t.of.name, against, got, unit, r.rounds(t))
	verdict := "FLOOR MISSED"
	switch {
	case t.floor == 0:
		return line + "-\t-\t-"
	case got == 0:
		verdict = "not measured on this system"
	case meets(t.goal):
		verdict = "goal met"
	case meets(t.floor):
		verdict = "floor met"
	}
	return line + fmt.Sprintf("%s%g\t%s%g\t%s", bound, t.floor, bound, t.goal, verdict)
}

// rounds gives a ratio as each round had it, in rising order, which shows the noise.
func (r results) rounds(t target) string {
	if t.against == nil {
		return "-"
	}
	ratios := make([]float64, len(r[t.of]))
	for i, s := range r[t.of] {
		ratios[i] = s.value / r[t.against][i].value
	}
	slices.Sort(ratios)
	return strings.Trim(fmt.Sprintf("%.2f", ratios), "[]")
}

func figure(x float64) string {
	switch {
	case x == 0:
		return "-"
	case x < 100:
		return fmt.Sprintf("%.1f", x)
	}
	return message.NewPrinter(language.English).Sprintf("%.0f", x)
}

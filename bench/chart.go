package main

import (
	"bytes"
	"cmp"
	"fmt"
	"html"
	"slices"
)

// chart draws the standard work's medians as bars, fastest first. It has a
// background of its own, so that it reads on a dark page too.
func (r results) chart() []byte {
	var trials []*trial
	for t := range r {
		if t.name == standard.name {
			trials = append(trials, t)
		}
	}
	slices.SortFunc(trials, func(a, b *trial) int { return cmp.Compare(r.median(b, value), r.median(a, value)) })

	const width, top, step, left, longest = 700, 52, 32, 210, 390
	const title = "Purchases settled a second (median)"
	height := top + step*len(trials) + 24
	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="system-ui, sans-serif" font-size="14" fill="#1f2328">
<title>%[3]s</title>
<rect width="100%%" height="100%%" rx="6" fill="#fff"/>
<text x="20" y="30" font-size="16" font-weight="600">%[3]s</text>
`, width, height, title)
	var footnote string
	for i, t := range trials {
		rate, y, colour := r.median(t, value), top+step*i, "#afb8c1"
		if t.who == grantworker {
			colour = "#0969da"
		}
		label := figure(rate)
		if r[t][0].partial {
			label, footnote = label+"*", "* on a smaller backlog of the same mix"
		}
		length := longest * rate / r.median(trials[0], value)
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-10, y+16, html.EscapeString(t.who.title))
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.1f" height="22" rx="2" fill="%s"/>`, left, y, length, colour)
		fmt.Fprintf(&svg, `<text x="%.1f" y="%d">%s</text>`+"\n", left+length+8, y+16, label)
	}
	fmt.Fprintf(&svg, `<text x="%d" y="%d" font-size="12" fill="#59636e">%s</text>`+"\n</svg>\n", left, height-12, footnote)
	return svg.Bytes()
}

package publisher

import (
	"maps"
	"slices"
	"strings"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/files/eventfile"
	"github.com/grantworker/grantworker/internal/operate"
)

// jobReport is what a command that sends prints, and the form of its --json.
type jobReport struct {
	File     *fileReport     `json:"file,omitzero"`
	Campaign *campaignReport `json:"campaign,omitzero"`
	Replay   *replayReport   `json:"replay,omitzero"`
	DryRun   bool            `json:"dry_run"`
	Sent     int64           `json:"sent"`
	Run      string          `json:"run,omitempty"`
	Outcomes grants.Tally    `json:"outcomes,omitempty"`
}

type fileReport struct {
	Name         string         `json:"name"`
	Rows         int            `json:"rows"`
	Events       int            `json:"events"`
	Types        map[string]int `json:"types"`
	Repeated     int            `json:"repeated_rows"`
	LeftOut      int            `json:"left_out_rows"`
	Withheld     int            `json:"withheld_rows"`
	WithheldFile string         `json:"withheld_file,omitempty"`
	Notes        []string       `json:"notes,omitempty"`

	unit string
}

func summarize(set *eventfile.Set) *fileReport {
	r := &fileReport{
		Name: set.Name, Rows: set.Rows, Events: set.Len(), Types: map[string]int{},
		Repeated: set.Repeated, LeftOut: set.LeftOut, Withheld: len(set.Withheld), Notes: set.Notes, unit: set.Unit,
	}
	for raw := range set.All() {
		r.Types[raw.Type]++
	}
	return r
}

// printer writes one line.
type printer func(format string, args ...any)

func (r *fileReport) print(line printer) {
	var types []string
	for _, typ := range slices.Sorted(maps.Keys(r.Types)) {
		types = append(types, number(r.Types[typ])+" "+typ)
	}
	text := count(r.Events, "event")
	if r.Rows != r.Events {
		text += " from " + count(r.Rows, r.unit)
	}
	if len(types) > 0 {
		text += " (" + strings.Join(types, ", ") + ")"
	}
	line("%s: %s.", r.Name, text)
	if r.Repeated > 0 {
		line("Left out %s.", count(r.Repeated, "repeated row"))
	}
	if r.LeftOut > 0 {
		line("Left out %s that --where does not take.", count(r.LeftOut, r.unit))
	}
	switch {
	case r.WithheldFile != "":
		line("Withheld %s, in %s; correct that file and send it.", count(r.Withheld, r.unit), r.WithheldFile)
	case r.Withheld > 0:
		line("Would withhold %s.", count(r.Withheld, r.unit))
	}
}

func (r *jobReport) print(line printer) {
	if r.File != nil {
		r.File.print(line)
	}
	if r.Campaign != nil && r.Campaign.Unseen != nil {
		r.Campaign.print(line)
	}
	if r.Replay != nil {
		r.Replay.print(line)
	}
	switch {
	case r.DryRun && len(r.Outcomes) == 0:
		line("Dry run: nothing was sent.")
	case r.DryRun:
		line("Dry run: nothing was sent. This is what would happen:")
	case len(r.Outcomes) > 0:
		line("Sent %s. All are settled:", count(r.Sent, "event"))
	default:
		line("Sent %s.", count(r.Sent, "event"))
	}
	for _, c := range r.Outcomes {
		label := string(c.Outcome)
		if c.Reason != "" {
			label += " (" + string(c.Reason) + ")"
		}
		line("%11s %s", number(c.Events), label)
		for _, example := range c.Examples {
			line("%13s %s", "", example)
		}
	}
}

func number[N int | int64](n N) string { return operate.Number(int64(n)) }

func count[N int | int64](n N, noun string) string { return operate.Count(int64(n), noun) }

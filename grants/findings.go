package grants

import (
	"fmt"
	"slices"
)

// ImportRule is a way in which a row of an import can be wrong.
type ImportRule string

// The rules. Only Overspent lets an import go on.
const (
	InvalidRow     ImportRule = "invalid"
	RepeatedKey    ImportRule = "repeated_key"
	TwoUsers       ImportRule = "two_users"
	NotInCatalog   ImportRule = "not_in_catalog"
	SpentBadge     ImportRule = "spent_badge"
	BadgeTwice     ImportRule = "badge_twice"
	OverCap        ImportRule = "over_cap"
	OverStock      ImportRule = "over_stock"
	SettledAlready ImportRule = "settled_otherwise"
	Overspent      ImportRule = "overspent"
)

// MaxFindings is how many findings of each rule are kept. The rest are counted.
const MaxFindings = 10_000

// Finding is one row that breaks a rule.
type Finding struct {
	Row    int        `json:"row"`
	Rule   ImportRule `json:"rule"`
	Detail string     `json:"detail"`
}

// Findings collects rows that break rules. The zero value is empty.
type Findings struct {
	Counts map[ImportRule]int `json:"counts"`
	Rows   []Finding          `json:"rows"`
}

// Addf records that a row breaks a rule.
func (f *Findings) Addf(rule ImportRule, row int, format string, args ...any) {
	if f.Counts == nil {
		f.Counts = map[ImportRule]int{}
	}
	if f.Counts[rule]++; f.Counts[rule] <= MaxFindings {
		f.Rows = append(f.Rows, Finding{row, rule, fmt.Sprintf(format, args...)})
	}
}

// Total counts the findings, kept or not.
func (f *Findings) Total() (n int) {
	for _, count := range f.Counts {
		n += count
	}
	return n
}

// Sort puts the findings in the order of the file.
func (f *Findings) Sort() {
	slices.SortStableFunc(f.Rows, func(a, b Finding) int { return a.Row - b.Row })
}

package importing

import (
	"fmt"
	"slices"
)

// Rule is a way in which a row of an import can be wrong.
type Rule string

// The rules. Only Overspent and NamedAlready let an import go on.
const (
	InvalidRow     Rule = "invalid"
	RepeatedKey    Rule = "repeated_key"
	TwoUsers       Rule = "two_users"
	NotInCatalog   Rule = "not_in_catalog"
	SpentBadge     Rule = "spent_badge"
	BadgeTwice     Rule = "badge_twice"
	OverCap        Rule = "over_cap"
	OverStock      Rule = "over_stock"
	SettledAlready Rule = "settled_otherwise"
	Overspent      Rule = "overspent"
	NameTaken      Rule = "name_taken"
	TwoNames       Rule = "two_names"
	NamedAlready   Rule = "named_already"
)

// MaxFindings is how many findings of each rule are kept. The rest are counted.
const MaxFindings = 10_000

// Finding is one row that breaks a rule.
type Finding struct {
	Row    int    `json:"row"`
	Rule   Rule   `json:"rule"`
	Detail string `json:"detail"`
}

// Findings collects rows that break rules. The zero value is empty.
type Findings struct {
	Counts map[Rule]int `json:"counts"`
	Rows   []Finding    `json:"rows"`
}

// Addf records that a row breaks a rule.
func (f *Findings) Addf(rule Rule, row int, format string, args ...any) {
	if f.Counts == nil {
		f.Counts = map[Rule]int{}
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

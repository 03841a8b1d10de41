package grants

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Line is a quantity of one item.
type Line struct {
	ItemID   int64 `json:"item_id"`
	Quantity int64 `json:"quantity"`
}

func (l Line) appendFields(dst []byte) []byte {
	dst = strconv.AppendInt(append(dst, `"item_id":`...), l.ItemID, 10)
	return strconv.AppendInt(append(dst, `,"quantity":`...), l.Quantity, 10)
}

// Lines name each item once, in the order of item ids.
type Lines []Line

// Sum adds up the lines of each item. It never changes lines, but may share
// memory with it.
func Sum(lines []Line) Lines {
	if len(lines) < 2 {
		return lines
	}
	sorted := slices.Clone(lines)
	slices.SortFunc(sorted, func(a, b Line) int { return cmp.Compare(a.ItemID, b.ItemID) })
	sum := sorted[:1]
	for _, line := range sorted[1:] {
		if last := &sum[len(sum)-1]; last.ItemID == line.ItemID {
			last.Quantity += line.Quantity
		} else {
			sum = append(sum, line)
		}
	}
	return sum
}

// String is the form in which receipts store lines: "1:2,10:500" is two of
// item 1 and five hundred of item 10.
func (ls Lines) String() string {
	return string(ls.Append(make([]byte, 0, 32)))
}

// Append appends what [Lines.String] returns.
func (ls Lines) Append(dst []byte) []byte {
	for i, line := range ls {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(strconv.AppendInt(dst, line.ItemID, 10), ':')
		dst = strconv.AppendInt(dst, line.Quantity, 10)
	}
	return dst
}

// Words describes the lines to a person.
func (ls Lines) Words() string {
	words := make([]string, len(ls))
	for i, line := range ls {
		words[i] = fmt.Sprintf("%d of item %d", line.Quantity, line.ItemID)
	}
	return cmp.Or(strings.Join(words, " and "), "nothing")
}

// ParseLines reverses [Lines.String].
func ParseLines(s string) (Lines, error) {
	if s == "" {
		return nil, nil
	}
	var lines Lines
	for part := range strings.SplitSeq(s, ",") {
		item, quantity, _ := strings.Cut(part, ":")
		id, idErr := strconv.ParseInt(item, 10, 64)
		n, nErr := strconv.ParseInt(quantity, 10, 64)
		if idErr != nil || nErr != nil {
			return nil, fmt.Errorf("%q is not a list of item:quantity pairs", s)
		}
		lines = append(lines, Line{id, n})
	}
	return lines, nil
}

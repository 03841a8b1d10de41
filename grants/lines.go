package grants

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Line is a quantity of one item.
type Line struct {
	ItemID   int64 `json:"item_id"`
	Quantity int64 `json:"quantity"`
	// SKU is the upstream's own name for the item, if an event gave that in place of
	// an id. ItemID is then 0 until a catalog has resolved it.
	SKU string `json:"-"`
}

func (l Line) appendFields(dst []byte) []byte {
	if l.ItemID == 0 && l.SKU != "" {
		dst, _ = jsontext.AppendQuote(append(dst, `"sku":`...), l.SKU) // the only error is invalid UTF-8, which is replaced
	} else {
		dst = strconv.AppendInt(append(dst, `"item_id":`...), l.ItemID, 10)
	}
	return strconv.AppendInt(append(dst, `,"quantity":`...), l.Quantity, 10)
}

func (l Line) compare(other Line) int {
	return cmp.Or(cmp.Compare(l.ItemID, other.ItemID), strings.Compare(l.SKU, other.SKU))
}

// Lines name each item once, or once for each of its SKUs, in the order of item ids.
type Lines []Line

// Sum adds up the lines of each item and SKU. It never changes lines, but may share
// memory with it.
func Sum(lines []Line) Lines {
	if len(lines) < 2 {
		return lines
	}
	sorted := slices.Clone(lines)
	slices.SortFunc(sorted, Line.compare)
	sum := sorted[:1]
	for _, line := range sorted[1:] {
		if last := &sum[len(sum)-1]; last.compare(line) == 0 {
			last.Quantity += line.Quantity
		} else {
			sum = append(sum, line)
		}
	}
	return sum
}

// AnySKU reports whether a line names its item by SKU.
func (ls Lines) AnySKU() bool {
	return slices.ContainsFunc(ls, func(l Line) bool { return l.SKU != "" })
}

// ByItem adds up the lines of each item, whatever SKUs named it. A SKU stays only
// where it has no item. It may share memory with ls.
func (ls Lines) ByItem() Lines {
	if !ls.AnySKU() {
		return Sum(ls)
	}
	plain := slices.Clone(ls)
	for i := range plain {
		if plain[i].ItemID != 0 {
			plain[i].SKU = ""
		}
	}
	return Sum(plain)
}

// Of is how many of an item the lines have.
func (ls Lines) Of(itemID int64) (quantity int64) {
	for _, line := range ls {
		if line.ItemID == itemID {
			quantity += line.Quantity
		}
	}
	return quantity
}

// Index finds the line that names the same item in the same way, or returns -1.
func (ls Lines) Index(like Line) int {
	return slices.IndexFunc(ls, func(l Line) bool { return l.compare(like) == 0 })
}

// Less returns what remains of the lines without some others.
func (ls Lines) Less(others Lines) (rest Lines) {
	for _, line := range ls {
		if line.Quantity -= others.Of(line.ItemID); line.Quantity > 0 {
			rest = append(rest, line)
		}
	}
	return rest
}

// String is the form in which receipts store lines: "1:2,10:500" is two of
// item 1 and five hundred of item 10. A SKU follows its quantity, escaped as in a
// URL's query: "100:1:gems_500".
func (ls Lines) String() string {
	if len(ls) == 0 {
		return ""
	}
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
		if line.SKU != "" {
			dst = append(append(dst, ':'), url.QueryEscape(line.SKU)...)
		}
	}
	return dst
}

// Words describes the lines to a person.
func (ls Lines) Words() string {
	words := make([]string, len(ls))
	for i, line := range ls {
		switch {
		case line.SKU == "":
			words[i] = fmt.Sprintf("%d of item %d", line.Quantity, line.ItemID)
		case line.ItemID == 0:
			words[i] = fmt.Sprintf("%d of SKU %s", line.Quantity, Quote(line.SKU))
		default:
			words[i] = fmt.Sprintf("%d of item %d (SKU %s)", line.Quantity, line.ItemID, Quote(line.SKU))
		}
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
		item, rest, _ := strings.Cut(part, ":")
		quantity, escaped, _ := strings.Cut(rest, ":")
		sku, skuErr := url.QueryUnescape(escaped)
		id, idErr := strconv.ParseInt(item, 10, 64)
		n, nErr := strconv.ParseInt(quantity, 10, 64)
		if idErr != nil || nErr != nil || skuErr != nil {
			return nil, fmt.Errorf("%q is not a list of item:quantity pairs", s)
		}
		lines = append(lines, Line{id, n, sku})
	}
	return lines, nil
}

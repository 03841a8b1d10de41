// Package catalogfile reads and writes the catalog as YAML.
package catalogfile

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
)

// maxShown keeps the report on a wholly wrong file readable.
const maxShown = 100

//go:embed example.yaml
var example []byte

// Example is the catalog that dev and the documentation use.
func Example() []byte { return bytes.Clone(example) }

// Mistake is one thing wrong with a file. Line is 0 if no line is to blame.
type Mistake struct {
	Line    int    `json:"line"`
	Problem string `json:"problem"`
}

// Mistakes is an error that lists them all, in the order of the file.
type Mistakes []Mistake

func (ms Mistakes) Error() string {
	var lines []string
	for _, m := range ms[:min(len(ms), maxShown)] {
		if m.Line > 0 {
			m.Problem = fmt.Sprintf("line %d: %s", m.Line, m.Problem)
		}
		lines = append(lines, m.Problem)
	}
	if len(ms) > maxShown {
		lines = append(lines, fmt.Sprintf("and %d more", len(ms)-maxShown))
	}
	return strings.Join(lines, "\n")
}

// Read is [Parse] for a stream, of which it reads no more than the limit.
func Read(r io.Reader) (catalog.Catalog, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxBytes+1))
	if err != nil {
		return catalog.Catalog{}, err
	}
	return Parse(data)
}

// Parse reads and checks a catalog. Its error is always [Mistakes].
func Parse(data []byte) (catalog.Catalog, error) {
	root, mistake := parseYAML(data)
	if mistake != nil {
		return catalog.Catalog{}, Mistakes{*mistake}
	}
	r := reader{lines: map[string]int{}, reported: map[string]bool{}}
	parsed := r.catalog(r.visit("", "the catalog", root))
	if r.visited > maxValues {
		return catalog.Catalog{}, Mistakes{{0, "the file holds more than 500,000 values, counting what its aliases stand for"}}
	}
	if r.stopped() {
		return catalog.Catalog{}, append(Mistakes{{0, "the file has too many mistakes to read to its end; these are the first"}}, r.mistakes...)
	}
	for _, m := range parsed.Check() {
		if line, fresh := r.locate(m.Path); fresh {
			r.mistakes = append(r.mistakes, Mistake{line, m.Problem})
		}
	}
	if len(r.mistakes) > 0 {
		slices.SortStableFunc(r.mistakes, func(a, b Mistake) int { return cmp.Compare(a.Line, b.Line) })
		return catalog.Catalog{}, slices.Compact(r.mistakes)
	}
	return parsed, nil
}

func (r *reader) catalog(v value) catalog.Catalog {
	top := r.mapping(v, "items", "rewards?", "sources?", "rename_card?", "ignore_fields?", "timezone?")
	c := catalog.Catalog{
		Items:        r.list(top["items"], "an item", r.item),
		Sources:      r.list(top["sources"], "a source", r.source),
		RenameCard:   r.positive(top["rename_card"]),
		Timezone:     r.nonEmptyText(top["timezone"]),
		IgnoreFields: r.list(top["ignore_fields"], "an entry of ignore_fields", r.text),
	}
	rewards := r.mapping(top["rewards"], "registration?", "like?")
	if reward := r.mapping(rewards["registration"], "items"); reward != nil {
		c.Rewards.Registration = &catalog.Reward{Items: r.list(reward["items"], "an entry", r.line)}
	}
	if reward := r.mapping(rewards["like"], "more_than", "items"); reward != nil {
		c.Rewards.Like = &catalog.Reward{MoreThan: r.number(reward["more_than"]), Items: r.list(reward["items"], "an entry", r.line)}
	}
	return c
}

func (r *reader) item(v value) catalog.Item {
	m := r.mapping(v, "id", "name", "kind", "description?", "image?", "skus?", "stock?", "max_per_user?", "per?",
		"lasts?", "valid_until?", "contains?", "price?", "on_sale?", "retired?")
	item := catalog.Item{
		ID:          r.number(m["id"]),
		Name:        r.text(m["name"]),
		Kind:        catalog.Kind(strings.ToLower(r.text(m["kind"]))),
		Description: r.text(m["description"]),
		Image:       r.text(m["image"]),
		SKUs:        r.list(m["skus"], "an entry of skus", r.text),
		MaxPerUser:  r.positive(m["max_per_user"]),
		Per:         catalog.Per(strings.ToLower(r.nonEmptyText(m["per"]))),
		Lasts:       r.seconds(m["lasts"]),
		ValidUntil:  r.time(m["valid_until"]),
		Price:       r.price(m["price"]),
		OnSale:      r.window(m["on_sale"]),
		Retired:     r.boolean(m["retired"]),
	}
	item.Contains = r.list(m["contains"], "an entry", func(v value) grants.Line {
		entry := r.mapping(v, "item_id", "quantity?", "optional?")
		line := r.lineOf(entry)
		if r.boolean(entry["optional"]) {
			item.Optional = append(item.Optional, line.ItemID)
		}
		return line
	})
	if m["stock"].Node != nil {
		item.Stock = new(r.number(m["stock"]))
	}
	return item
}

func (r *reader) price(v value) []grants.Line {
	if v.Node != nil && (v.Kind != yaml.SequenceNode || len(v.Content) == 0) {
		r.fail(v, "price is %s; list the consumables that it costs, as [{item_id: 10, quantity: 300}], or remove it if the item is not for sale", describe(v.Node))
		return nil
	}
	return r.list(v, "an entry", r.line)
}

func (r *reader) line(v value) grants.Line { return r.lineOf(r.mapping(v, "item_id", "quantity?")) }

func (r *reader) lineOf(m map[string]value) grants.Line {
	line := grants.Line{ItemID: r.number(m["item_id"]), Quantity: 1}
	if m["quantity"].Node != nil {
		line.Quantity = r.number(m["quantity"])
	}
	return line
}

func (r *reader) source(v value) catalog.Source {
	m := r.mapping(v, "name", "number", "allowed_items?", "retired?")
	number := r.number(m["number"])
	if number != int64(int32(number)) {
		r.fail(m["number"], "number is %d; it must be from 100 to 2147483647", number)
	}
	return catalog.Source{
		Name:         r.text(m["name"]),
		Number:       int32(number),
		AllowedItems: r.list(m["allowed_items"], "an entry of allowed_items", r.number),
		Retired:      r.boolean(m["retired"]),
	}
}

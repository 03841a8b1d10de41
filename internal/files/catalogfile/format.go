package catalogfile

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
)

// Format writes a catalog so that [Parse] reads it back the same.
func Format(c catalog.Catalog) ([]byte, error) {
	rewards := object()
	if r := c.Rewards.Registration; r != nil {
		rewards.set("registration", object().set("items", sequence(r.Items, lineNode)))
	}
	if r := c.Rewards.Like; r != nil {
		rewards.set("like", object().set("more_than", integer(r.MoreThan)).set("items", sequence(r.Items, lineNode)))
	}
	root := object().set("timezone", text(c.Timezone)).
		set("items", sequence(c.Items, itemNode)).set("rewards", rewards).set("sources", sequence(c.Sources, sourceNode))
	if c.RenameCard != 0 {
		root.set("rename_card", integer(c.RenameCard))
	}
	root.set("ignore_fields", sequence(c.IgnoreFields, text).inline())
	// Long lines are not folded, so that a diff shows each change on one line.
	return yaml.Dump(root.Node, yaml.WithV3Defaults(), yaml.WithIndent(2), yaml.WithLineWidth(-1))
}

func itemNode(item catalog.Item) node {
	n := object().set("id", integer(item.ID)).set("name", text(item.Name)).set("kind", text(string(item.Kind))).
		set("description", text(item.Description)).set("image", text(item.Image)).set("skus", sequence(item.SKUs, text).inline())
	if item.Stock != nil {
		n.set("stock", integer(*item.Stock))
	}
	if item.MaxPerUser != 0 {
		n.set("max_per_user", integer(item.MaxPerUser))
	}
	n.set("per", text(string(item.Per)))
	if item.Lasts != 0 {
		n.set("lasts", text(item.Lasts.String()))
	}
	contains := sequence(item.Contains, func(line grants.Line) node {
		return lineNode(line).set("optional", flag(slices.Contains(item.Optional, line.ItemID)))
	})
	onSale := object().set("from", timeNode(item.OnSale.From)).set("until", timeNode(item.OnSale.Until))
	return n.set("valid_until", timeNode(item.ValidUntil)).set("contains", contains).
		set("price", sequence(item.Price, lineNode)).set("on_sale", onSale).set("retired", flag(item.Retired))
}

func lineNode(line grants.Line) node {
	return object().set("item_id", integer(line.ItemID)).set("quantity", integer(line.Quantity)).inline()
}

func sourceNode(s catalog.Source) node {
	return object().set("name", text(s.Name)).set("number", integer(int64(s.Number))).
		set("allowed_items", sequence(s.AllowedItems, integer).inline()).set("retired", flag(s.Retired))
}

type node struct{ *yaml.Node }

func object() node { return node{&yaml.Node{Kind: yaml.MappingNode}} }

// set adds a key, unless its value is empty.
func (n node) set(key string, v node) node {
	if v.Value != "" || len(v.Content) > 0 {
		n.Content = append(n.Content, text(key).Node, v.Node)
	}
	return n
}

func (n node) inline() node {
	n.Style = yaml.FlowStyle
	return n
}

func sequence[T any](entries []T, write func(T) node) node {
	n := node{&yaml.Node{Kind: yaml.SequenceNode}}
	for _, entry := range entries {
		n.Content = append(n.Content, write(entry).Node)
	}
	return n
}

func text(s string) node {
	n := node{&yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s}}
	if s == "<<" || strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		n.Style = yaml.DoubleQuotedStyle // the one style that can hold any text
	}
	return n
}

func integer(i int64) node {
	return node{&yaml.Node{Kind: yaml.ScalarNode, Value: strconv.FormatInt(i, 10)}}
}

func flag(set bool) node {
	n := node{&yaml.Node{Kind: yaml.ScalarNode}}
	if set {
		n.Value = "true"
	}
	return n
}

func timeNode(at time.Time) node {
	n := node{&yaml.Node{Kind: yaml.ScalarNode}}
	if !at.IsZero() {
		n.Value = at.Format(time.RFC3339Nano)
	}
	return n
}

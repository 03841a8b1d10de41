package catalogfile_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/internal/files/catalogfile"
)

func example(t *testing.T) catalog.Catalog {
	t.Helper()
	catalog, err := catalogfile.Parse(catalogfile.Example())
	require.NoError(t, err)
	return catalog
}

func TestExample(t *testing.T) {
	c := example(t)
	require.Equal(t, catalog.Item{ID: 11, Name: "Festival lantern", Kind: catalog.Consumable, Stock: new(int64(10000)), MaxPerUser: 2}, c.Items[5])
	require.Equal(t, []grants.Line{{ItemID: 1, Quantity: 2}, {ItemID: 10, Quantity: 500}}, c.Items[6].Contains)
	require.Equal(t, &catalog.Reward{MoreThan: 10, Items: []grants.Line{{ItemID: 2, Quantity: 1}}}, c.Rewards.Like)
	require.Equal(t, []catalog.Source{{Name: "checkin", Number: 100, AllowedItems: []int64{10}}}, c.Sources)
	require.EqualValues(t, 1, c.RenameCard)
}

func TestWaysOfSavingGiveTheSameCatalog(t *testing.T) {
	clean := string(catalogfile.Example())
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		require.NoError(t, err)
		return text
	}
	for name, text := range map[string]string{
		"byte-order mark":  "\uFEFF" + clean,
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16LE":         utf16(unicode.LittleEndian),
		"UTF-16BE":         utf16(unicode.BigEndian),
		"trailing blanks":  strings.ReplaceAll(clean, "\n", " \t\n"),
		"tab after block":  strings.Replace(clean, "name: Gem\n", "name: |-\n      Gem\n\t\n", 1),
		"document markers": "---\n" + clean + "---\n",
		"quoted number":    strings.ReplaceAll(clean, "10000", `"10000"`),
		"underscores":      strings.ReplaceAll(clean, "10000", "10_000"),
		"capital kind":     strings.ReplaceAll(clean, "badge", "Badge"),
		"alias":            strings.NewReplacer("id: 10\n", "id: &gem 10\n", "[10]", "[*gem]").Replace(clean),
	} {
		got, err := catalogfile.Parse([]byte(text))
		require.NoError(t, err, name)
		require.Equal(t, example(t), got, name)
	}
}

func TestFormatKeepsLongValuesOnOneLine(t *testing.T) {
	c := example(t)
	c.Items[0].Description, c.Items[0].SKUs = strings.Repeat("very ", 40)+"long", strings.Fields("gems.small.apple gems.small.google gems.small.steam gems.small.stripe gems.small.web")
	text, err := catalogfile.Format(c)
	require.NoError(t, err)
	require.Contains(t, string(text), "\n    description: "+c.Items[0].Description+"\n")
	require.Contains(t, string(text), "\n    skus: ["+strings.Join(c.Items[0].SKUs, ", ")+"]\n")
}

func TestOneSlipGivesOneMistake(t *testing.T) {
	requireOneMistakeEach(t, string(catalogfile.Example()), []slip{
		{"stock: 10000", "stock: 10,000", "without separators"},
		{"stock: 10000", "stock: 10.000", "without separators"},
		{"stock: 10000", "stock: 1e4", "plain digits"},
		{"stock: 10000", "stock: 010", "leading zero"},
		{"stock: 10000", "stock:", "stock is empty"},
		{"stock: 10000", "stock: -1", "0 or more"},
		{"stock: 10000", "stock: 99999999999999999999", "too large"},
		{"stock: 10000", "stock:10000", "colon and a space"},
		{"stock: 10000", "stock：10000", "plain colon"},
		{"stock: 10000", "Stock: 10000", "did you mean stock?"},
		{"stock: 10000", "colour: 5", "its keys are id, name"},
		{"stock: 10000", "<<: {stock: 5}", "merge keys"},
		{"stock: 10000", "retired: maybe", "true or false"},
		{"stock: 10000", "contains: [{item_id: 1}]", "only a bundle"},
		{"    stock: 10000", "\tstock: 10000", "tab"},
		{"    stock: 10000", "\u00a0\u00a0\u00a0\u00a0stock: 10000", "non-breaking"},
		{"max_per_user: 2", "maxPerUser: 2", "did you mean max_per_user?"},
		{"max_per_user: 2", "max_per_user: 0", "1 or more"},
		{"max_per_user: 2", "stock: 2", "given twice"},
		{"stock: 100\n", "max_per_user: 1\n", "always held once"},
		{"name: Gem", "naem: Gem", "did you mean name?"},
		{"name: Gem", "name:", "has no name"},
		{"name: Gem", "name: Gem #1", "takes for a comment"},
		{"name: Gem", `name: "Gem"# red`, "a space before its #"},
		{"name: Gem", `name: "Gem`, "not valid YAML"},
		{"[10]", "[10", "not valid YAML"},
		{"name: Gem", "name: Gem: red", "put it in quotes"},
		{"name: Gem", "name: [Gem]", "put it in quotes"},
		{"name: Gem", "name: !new Gem", "takes for a tag"},
		{"name: Gem", `name: "Gem\0"`, "control character"},
		{"name: Gem", "name: G\xe9m", "not UTF-8"},
		{"kind: bundle", "kind: pack", "write consumable, badge, pass or bundle"},
		{"quantity: 500", "quantity: 1,500", "cuts a number in two"},
		{"quantity: 500", "qty: 500", "did you mean quantity?"},
		{"quantity: 500", "quantity: 0", "from 1 to 1,000,000"},
		{"item_id: 10,", "item_id: 100,", "do not nest"},
		{"item_id: 10,", "item_id: 12,", "not under items"},
		{"item_id: 10,", "item_id: 1,", "twice"},
		{"item_id: 10,", "item_id: 2,", "could never be granted"},
		{"item_id: 10,", "item_id:10,", "colon and a space"},
		{"more_than: 10", "threshold: 10", "did you mean more_than?"},
		{"name: checkin", "name: refund", "built in"},
		{"name: checkin", "name: check in", "letters"},
		{"number: 100", "number: 5", "start at 100"},
		{"number: 100", "number: 4294967396", "2147483647"},
		{"[10]", "10", "must be a list"},
		{"[10]", "[]", "could grant nothing"},
		{"rename_card: 1", "rename_card: 2", "cannot be spent"},
		{"stock: 10000", "skus: [a, 'a']", `the SKU "a" already belongs to item 11`},
		{"stock: 10000", "skus: ['']", "the SKU is missing"},
		{"stock: 10000", "sku: [a]", "did you mean skus?"},
		{"stock: 10000", "skus: a", "must be a list"},
		{"rename_card: 1", "ignore_fields: [amount, valid_until, Qty]", "is the field quantity"},
		{"rename_card: 1", "ignore_fields: [amount_paid, amountPaid]", "listed twice"},
		{"items:", "```yaml\nitems:", "Markdown fence"},
		{"rename_card: 1", "---\nrename_card: 1", "second document"},
	})
}

type slip struct{ old, new, problem string }

// requireOneMistakeEach makes each slip in a sound catalog, which must give one mistake on that line.
func requireOneMistakeEach(t *testing.T, sound string, slips []slip) {
	t.Helper()
	for _, c := range slips {
		t.Run(c.new, func(t *testing.T) {
			before, after, found := strings.Cut(sound, c.old)
			require.True(t, found)
			_, err := catalogfile.Parse([]byte(before + c.new + after))
			var mistakes catalogfile.Mistakes
			require.ErrorAs(t, err, &mistakes)
			require.Len(t, mistakes, 1)
			require.Contains(t, mistakes[0].Problem, c.problem)
			require.Equal(t, strings.Count(before, "\n")+1, mistakes[0].Line)
		})
	}
}

func TestOversizedFilesAreRefused(t *testing.T) {
	_, err := catalogfile.Read(strings.NewReader(strings.Repeat("# comment\n", 2<<20)))
	require.ErrorContains(t, err, "larger than 16 MiB")

	items := "items:\n- &i {id: 1, kind: badge, name: " + strings.Repeat("x", 64_000) + "}\n" + strings.Repeat("- *i\n", 2000)
	_, err = catalogfile.Parse([]byte(items))
	require.ErrorContains(t, err, "aliases")
}

func FuzzParse(f *testing.F) {
	f.Add(catalogfile.Example())
	f.Add([]byte(economy))
	f.Add([]byte("items: [{id: 1, name: a, kind: badge, skus: [007, 'a, b', 'null']}]\nignore_fields: [数量]"))
	f.Add([]byte("items: &a [*a]"))
	f.Add([]byte(`{"items":[{"id":1,"name":"null","kind":"badge","description":"a\n\tb #1","stock":0,"retired":true}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		catalog, err := catalogfile.Parse(data)
		if err != nil {
			require.ErrorAs(t, err, new(catalogfile.Mistakes))
			require.NotEmpty(t, err.Error())
			return
		}
		require.Empty(t, catalog.Check())
		requireRoundTrip(t, catalog)
	})
}

func FuzzFormat(f *testing.F) {
	for _, name := range []string{"宝石", "007", "yes", "~", "a: b", "Gem #1", "<<", "!x", "- a", "a\u2028b", "\uFEFFa", "'"} {
		f.Add(name, "first\n  second\n\nthird")
	}
	f.Fuzz(func(t *testing.T, name, description string) {
		catalog := catalog.Catalog{Items: []catalog.Item{{ID: 1, Kind: catalog.Badge, Name: strings.TrimSpace(name), Description: strings.TrimSpace(description)}}}
		if catalog.Check() == nil {
			requireRoundTrip(t, catalog)
		}
	})
}

func requireRoundTrip(t *testing.T, catalog catalog.Catalog) {
	t.Helper()
	text, err := catalogfile.Format(catalog)
	require.NoError(t, err)
	again, err := catalogfile.Parse(text)
	require.NoError(t, err, "%s", text)
	require.Equal(t, catalog, again)
}

func BenchmarkParse(b *testing.B) {
	data := []byte("items:\n")
	for id := 1; id <= 50_000; id++ {
		data = fmt.Appendf(data, "  - id: %d\n    name: Item %[1]d\n    kind: consumable\n    stock: 100\n", id)
	}
	for b.Loop() {
		_, err := catalogfile.Parse(data)
		require.NoError(b, err)
	}
}

func TestRefusingTakesLittleMemory(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"a flat list":        {"items: [" + strings.Repeat("1,", 1<<20) + "]", "500,000 values"},
		"the largest file":   {"items: [" + strings.Repeat("{},", 5<<20) + "]", "500,000 values"},
		"lists in lists":     {strings.Repeat("- - - - - - - -\n", 1<<19), "500,000 values"},
		"comments":           {strings.Repeat("#\n\n", 5<<20), "500,000 values"},
		"empty lines":        {strings.Repeat("\n", 15<<20) + "]", "a million lines"},
		"nothing but faults": {"items:\n" + strings.Repeat("- {}\n", 50_000), "too many mistakes"},
	} {
		data := []byte(c.text)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := catalogfile.Parse(data)
		runtime.ReadMemStats(&after)
		assert.Less(t, (after.TotalAlloc-before.TotalAlloc)>>20, uint64(50), name)
		require.ErrorContains(t, err, c.want, name)
	}
}

func TestFiftyThousandItemsAreWithinTheLimits(t *testing.T) {
	text := []byte("items:\n")
	for id := 1; id <= 50_000; id++ {
		text = fmt.Appendf(text, "  - id: %d\n    name: Gem %[1]d\n    kind: consumable\n    stock: 5\n"+
			"    description: Red, well-cut, rare.\n    image: https://example.com/gem-%[1]d.png\n", id)
	}
	parsed, err := catalogfile.Parse(text)
	require.NoError(t, err)
	require.Len(t, parsed.Items, 50_000)
}

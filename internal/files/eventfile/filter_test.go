package eventfile

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/files/table"
)

func where(t testing.TB, flags ...string) Options {
	opts := purchases
	opts.Where = make([]Condition, len(flags))
	for i, flag := range flags {
		require.NoError(t, opts.Where[i].UnmarshalText([]byte(flag)))
	}
	return opts
}

func readWith(t testing.TB, content string, flags table.Options, opts Options) (*Set, error) {
	return load(t, content, flags, func(f *table.File) (*Set, error) { return Read(f, opts) })
}

// withColumn gives two orders a further column, in a table and in JSON.
func withColumn(name, a, b string) []string {
	return []string{
		"order_id,uid,item_id," + name + "\nA,1,1," + a + "\nB,2,1," + b + "\n",
		`{"order_id":"A","uid":1,"item_id":1,"` + name + `":"` + a + `"}` + "\n" + `{"order_id":"B","uid":2,"item_id":1,"` + name + `" : "` + b + `"}`,
	}
}

func TestWhatSaysWhetherAnOrderStandsStopsUntilAFlagSettlesIt(t *testing.T) {
	for _, c := range [][3]string{
		{"Status", "Paid", "Failed"}, {"state", "paid", ""}, {"交易状态", "SUCCESS", "REFUND"}, {"livemode", "true", "false"},
		{"is_test", "0", "1"}, {"Cancelled at", "", "2027-02-06"}, {"Refund status", "", "success"}, {"Event type", "Sale", "Refund"},
		{"Paid at", "2027-02-06", ""}, {"environment", "Production", "Sandbox"},
	} {
		name, good := c[0], c[1]
		for _, content := range withColumn(name, good, c[2]) {
			_, err := readEvents(t, content, purchases)
			require.ErrorContains(t, err, "Give --where "+table.ShellWord(name+"="+good)+" with", content)
			require.ErrorContains(t, err, " (1), ")

			s, err := readEvents(t, content, where(t, name+"="+strings.ToUpper(good)))
			require.Empty(t, complaints(s, err), content)
			require.Equal(t, []string{"purchase A 1:1"}, brief(s), content)
			require.Equal(t, 1, s.LeftOut)

			s, err = readWith(t, content, table.Options{Ignore: []string{name}}, purchases)
			require.Empty(t, complaints(s, err), content)
			require.Equal(t, 2, s.Len())
		}
		for _, content := range withColumn(name, good, good) {
			require.Empty(t, complaints(readEvents(t, content, purchases)), "every order plainly stands: %s", content)
		}
	}
}

func TestWhatIsNotReadIsNotGuessed(t *testing.T) {
	const order = `{"type":"purchase","order_id":"A","uid":1,`
	for content, want := range map[string]string{
		"type,order_id,uid,item_id,amount\npurchase,A,1,1,500\n":           "--map quantity=amount",
		"type,order_id,uid,item_id,Qty (net)\npurchase,A,1,1,500\n":        "--map 'quantity=Qty (net)'",
		"type,order_id,uid,item_id,有效期\npurchase,A,1,1,30\n":               "may say when the items end",
		"type,order_id,Voided quantity\nrefund,A,1\n":                      "is for part of its order",
		"type,order_id,Refund status\nrefund,A,failed\n":                   "whether a refund stands",
		"type,order_id,uid,item_id,status\npurchase,A,1,1,1\n":             "--where status=VALUE",
		order + `"item_id":1,"payment":{"status":"failed"}}`:               `"payment.status" may say`,
		order + `"item_id":1,"\u72b6\u6001":"x"}`:                          `"状态" may say`,
		order + `"item_id":1,"refunds":[{"id":1}]}`:                        `"refunds" may say`,
		order + `"item_id":1,"paid_at":5}` + "\n" + order + `"item_id":1}`: `It has empty (1), "5" (1)`,
	} {
		_, err := readEvents(t, content, Options{})
		require.ErrorContains(t, err, want, content)
	}
	for _, content := range []string{
		"type,order_id,uid,item_id,quantity,amount,Refunded amount\npurchase,A,1,1,2,6.00,0.00\n",
		"type,order_id,uid,item_id,Order number,account,金额\npurchase,A,1,1,2,3,4\n",
		"type,order_id,Refunded at\nrefund,A,today\n",
		"type,uid,status,login count\nregistration,1,banned,3\n",
		order + `"item_id":1,"quantity":2,"amount":500,"refunds":[],"note":"status: failed"}`,
		order + `"items":[{"item_id":1,"qty":2}],"amount":500,"cart":{"count":3}}`,
	} {
		require.Empty(t, complaints(readEvents(t, content, Options{})), content)
	}
}

func TestFiltersTakeOrLeaveWholeOrdersInAnyOrderOfRows(t *testing.T) {
	rows := []string{
		"A,1,1,2,paid,,2999-01-01", "A,,2,1,,,", // The second row takes the user and the time too.
		"B,2,1,1,refunded,,", "B,2,2,oops,,,",
		"C,3,1,1,paid,yesterday,", "C,3,2,1,,,",
		"D,4,1,1,,,",
		"E,5,1,1,paid,,", "E,5,1,-1,refunded,,",
	}
	for range 20 {
		rand.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
		content := "order_id,uid,item_id,quantity,status,cancelled,deliver_at\n" + strings.Join(rows, "\n")
		s, err := readEvents(t, content, where(t, "status=paid,settled", "cancelled="))
		require.Empty(t, complaints(s, err), content)
		require.ElementsMatch(t, []string{"purchase A 1:2,2:1", "purchase E 1:1"}, brief(s), content)
		require.Equal(t, 6, s.LeftOut)
		require.Contains(t, strings.Join(s.Notes, "\n"), "orders that are taken also have rows that are left out: 1 in all")
		for raw := range s.All() {
			if e := raw.Event(); e.ID == "A" {
				require.Equal(t, "1 2999-01-01", e.UID+" "+e.DeliverAt.Format(time.DateOnly), content)
			}
		}
	}
}

func TestAFilterNeverSplitsAnOrder(t *testing.T) {
	for _, rest := range []string{"A,1,2,1,void\nA,1,3,1,void\n", "A,1,1,5,void\n", "A,1,1,1,void\nA,,2,1,\n"} {
		s, err := readEvents(t, "order_id,uid,item_id,quantity,status\nA,1,1,1,paid\nB,2,1,1,paid\n"+rest, where(t, "status=paid"))
		require.Contains(t, complaints(s, err), "row 4: --where leaves this out but takes another part")
		require.Equal(t, []string{"purchase B 1:1"}, brief(s))
		require.Len(t, s.Withheld, s.Rows-1)
	}
}

func TestAFilterHidesNoMistake(t *testing.T) {
	const head = "order_id,uid,item_id,status,test\nA,1,1,paid,no\n"
	for _, c := range [][3]string{
		{head, "status=pai", `takes none of its rows: "status" is "paid" (1)`},
		{head, "state=paid", `--where names the column "state"`},
		{second, "state=", `--where names the field "state"`},
		{head + "B,2,1,pa", "status=paid", "row 3: it has 4 of the header's 5 cells"},
		{`{"status":"paid"}` + "\n" + `{"status":"void"}` + second, "status=paid", "line 2: the event is not a JSON object"},
		{head + ",,2,,\n", "status=paid", "row 3: order_id is missing"},
		{head + "B,2,1,paid,yes\n", "status=paid", "--where test=no"},
	} {
		require.Contains(t, complaints(readEvents(t, c[0], where(t, c[1]))), c[2])
	}
}

func TestARefundGoesWithItsOrder(t *testing.T) {
	opts := where(t, "status=paid")
	opts.Type = ""
	s, err := readEvents(t, "type,order_id,uid,item_id,status\npurchase,A,1,1,paid\n,A,,2,\nrefund,A,,,\n", opts)
	require.Empty(t, complaints(s, err))
	require.Equal(t, []string{"purchase A 1:1,2:1", "refund A"}, brief(s))
}

func TestSKUs(t *testing.T) {
	const content = "order_id,uid,Item ID,SKU\nA,1,,gems\nA,1,7,#N/A\n"
	s, err := readEvents(t, content, purchases)
	require.Empty(t, complaints(s, err))
	require.Equal(t, []grants.Line{{SKU: "gems", Quantity: 1}, {ItemID: 7, Quantity: 1}}, s.At(0).Event().Items)

	s, err = readWith(t, "order_id,uid,Item ID,Code\n`A,'u,900,`gems\n", table.Options{Map: map[string]string{"sku": "Code"}}, purchases)
	require.Empty(t, complaints(s, err))
	require.JSONEq(t, `{"order_id":"A","uid":"u","sku":"gems","quantity":1}`, string(s.At(0).JSON))
}

func TestIgnoreReachesAFieldOfJSON(t *testing.T) {
	s, err := readWith(t, `{"type":"digital","order_id":"A","uid":1,"item_id":1}`, table.Options{Ignore: []string{"type"}}, purchases)
	require.Empty(t, complaints(s, err))
	require.Equal(t, []string{"purchase A 1:1"}, brief(s))
}

func TestAmbiguousJSONGoesToTheWorkersUnlessItsFieldIsIgnored(t *testing.T) {
	const content = `{"order_id":"A","uid":1,"items":[{"item_id":1,"lineCount":5}],"amount":6}`
	s, err := readEvents(t, content, purchases)
	require.Empty(t, complaints(s, err))
	require.Contains(t, new(s.At(0).Event()).Ambiguity(nil), `"lineCount", "amount"`)
	require.Contains(t, s.Notes[0], "may park as ambiguous: 1")

	s, err = readWith(t, content, table.Options{Ignore: []string{"lineCount", "amount"}}, purchases)
	require.Empty(t, complaints(s, err))
	require.JSONEq(t, `{"order_id":"A","uid":"1","item_id":1,"quantity":1}`, string(s.At(0).JSON))
	require.Empty(t, s.Notes)
}

package eventfile

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/files/table"
)

func load(t testing.TB, content string, flags table.Options, read func(*table.File) (*Set, error)) (*Set, error) {
	f, err := table.Open("-", strings.NewReader(content), flags)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	s, err := read(f)
	if err == nil {
		t.Cleanup(s.Close)
	}
	return s, err
}

func readEvents(t testing.TB, content string, opts Options) (*Set, error) {
	return load(t, content, table.Options{Timezone: "UTC"}, func(f *table.File) (*Set, error) { return Read(f, opts) })
}

func readUsers(t testing.TB, content string) (*Set, error) {
	e := grants.Event{Type: grants.TypeCampaign, Campaign: "c", Items: []grants.Line{{ItemID: 1, Quantity: 1}}}
	return load(t, content, table.Options{}, func(f *table.File) (*Set, error) { return ReadUsers(f, Campaign{Event: e}, false) })
}

func brief(s *Set) (events []string) {
	for raw := range s.All() {
		e := raw.Event()
		events = append(events, strings.TrimSpace(fmt.Sprint(e.Type, " ", e.BusinessID(), " ", grants.Sum(e.Items))))
	}
	return events
}

// complaints joins all that a reading found wrong.
func complaints(s *Set, err error) (text string) {
	if err != nil {
		return err.Error()
	}
	for _, p := range s.Problems {
		text += s.Describe(p) + "\n"
	}
	return text
}

func withheld(t testing.TB, s *Set) string {
	var out bytes.Buffer
	require.NoError(t, s.WriteWithheld(&out))
	return out.String()
}

const (
	header = "order_id,uid,item_id,quantity\n"
	first  = `{"order_id":"A","uid":1,"items":[{"item_id":1},{"item_id":2,"quantity":3}]}`
	second = `{"orderId":"B","user_id":"2","item_id":1}`
)

var purchases = Options{Type: grants.TypePurchase, KeepRows: true}

func TestFormatsReadAlike(t *testing.T) {
	for _, content := range []string{
		first + "\n" + second + "\n",
		"\uFEFF```json\r\n" + first + "\r\n\r\n" + second + "\r\n```",
		"[" + first + "," + second + "]",
		"[\n" + first + "\n]\n[" + second + "]\n",
		strings.ReplaceAll(first+second, ",", ",\n  "),
		header + "A,1,1,1\nB,2,1,\nA,1,2,3\n",
		"[Report]\nID\tOrder ID\tUser ID\tItem ID\tQty\tType\n1.2E+17\tA\t1\t2\t1\tPurchase\n\tA\t1\t2\t2\t\n\tA\t1\t1\t1.0\t\n\tB\t2\t1\t1\t\n",
	} {
		s, err := readEvents(t, content, purchases)
		require.Empty(t, complaints(s, err), content)
		require.Equal(t, []string{"purchase A 1:1,2:3", "purchase B 1:1"}, brief(s), content)
	}
}

func TestOnlyTableRowsThatNameItemsAreMerged(t *testing.T) {
	s, err := readEvents(t, second+"\n"+second, purchases)
	require.NoError(t, err)
	require.Equal(t, 2, s.Len())

	s, err = readEvents(t, "type,order_id,id,uid,item_id\nquest,,A,1,1\npurchase,A,,1,1\nrefund,A,,1,\nquest,,A,1,2\nregistration,,,1,\nregistration,,,1,\n", Options{})
	require.Empty(t, complaints(s, err))
	require.Equal(t, []string{"quest A 1:1,2:1", "purchase A 1:1", "refund A", "registration 1", "registration 1"}, brief(s))
}

func TestRepeatedRows(t *testing.T) {
	content := header + strings.Repeat("A,1,1,2\n", 150)
	require.Contains(t, complaints(readEvents(t, content, purchases)), "row 3: it repeats row 2")
	for repeats, want := range map[Repeats]string{Sum: "purchase A 1:300", Once: "purchase A 1:2"} {
		s, err := readEvents(t, content, Options{Type: grants.TypePurchase, Repeats: repeats})
		require.Empty(t, complaints(s, err))
		require.Equal(t, []string{want}, brief(s))
	}
}

func TestAnOrderIsNeverSentInPart(t *testing.T) {
	var large strings.Builder
	for item := range grants.MaxLines {
		fmt.Fprintf(&large, ",A,1,%d,1,\n", item+2)
	}
	for rows, want := range map[string]string{
		",A,1,2,x,\n":     `quantity "x" must be a whole number`,
		",A,1,2,1.000,\n": "thousands or decimals",
		",A,2,2,1,\n":     "an order has one user",
		",A,1,2,1,2999-01-01\n,A,1,3,1,2998-01-01\n": "an order is delivered at one time",
		",,,2,1,\n":             "order_id is missing",
		"Smith, Al,A,1,2,1,x\n": "it has 7 cells",
		"A,1,2,1,\n":            "it has 5 of the header's 6 cells",
		large.String():          "more than 100 lines",
	} {
		s, err := readEvents(t, "note,order_id,uid,item_id,quantity,deliver_at\n,A,1,1,1,\n"+rows+",B,2,1,1,\n", purchases)
		require.Contains(t, complaints(s, err), want)
		require.Equal(t, []string{"purchase B 1:1"}, brief(s), want)
		require.Len(t, s.Withheld, s.Rows-1, want)
	}
}

func TestFaultsAreNamed(t *testing.T) {
	for content, want := range map[string]string{
		header + "A,1,1,1\n":             "has no type column",
		second:                           "line 1: type is missing; add it, or give --type",
		`{"type":"Refund","order_id":1}`: "write it in lower case",
		`{"data":[` + second + `]}`:      "jq .data",
		"[\n" + second + ",\n" + second + "\n" + second + "]":        "line 4: this is not JSON",
		`{"payload":` + strconv.Quote(second) + `}`:                  `inside "payload"; take it out first: jq -c '."payload" | fromjson'`,
		`{"id":"e1","type":"paid","data":{"object":` + second + `}}`: `jq -c '."data" | ."object"'`,
		"{\"type\":\"registration\",\"uid\":\"`oA\"}":                "text mark",
		strconv.Quote(second):                                        "the event is inside a string",
		"type,order_id,uid,item_id\npurchase,A,1,gems\n":             "if it holds SKUs, give --map sku=item_id",
		"type,order_id,uid,item_id\npurchase,A,,1\npurchase,A,,2\n":  "row 3: uid is missing",
		"[" + second + ",":                              "ends too early",
		"// today\n[\n" + second + "]":                  "begins with text that is not JSON",
		`[{"a":"` + strings.Repeat("x", 3<<20):          "longer than 1 MiB",
		`{"type":"registration","uid":"1.23457E+17"}`:   "was rounded by a spreadsheet",
		"{\"type\":\"registration\",\"name\":\"\xe9\"}": "--encoding",
		"type,order_id,amount\nrefund,A,5\n":            "give --map amount=",
		"type,order,uid,item_id\npurchase,A,1,1\n":      "give --map order_id=COLUMN",
	} {
		require.Contains(t, complaints(readEvents(t, content, Options{})), want)
	}
	require.Contains(t, complaints(readEvents(t, "type,"+header+"refund,A,1,1,1\n", purchases)), `type is "refund", but`)
}

func TestTimesInJSON(t *testing.T) {
	s, err := readEvents(t, `{"deliverAt":"2027-02-06 08:00:00+0800","order_id":"A","uid":1,"item_id":1}`, purchases)
	require.Empty(t, complaints(s, err))
	require.Equal(t, time.Date(2027, 2, 6, 0, 0, 0, 0, time.UTC), s.At(0).Event().DeliverAt)
}

func TestWithheldJSONIsAsItCame(t *testing.T) {
	s, err := readEvents(t, "[{\n\"order_id\":\"A\", \"trace\":7},\n"+second+"]", purchases)
	require.NoError(t, err)
	require.Equal(t, `{"order_id":"A","trace":7}`+"\n", withheld(t, s))
}

func TestWithheldSheetCanBeSentAsCSV(t *testing.T) {
	book := excelize.NewFile()
	defer book.Close()
	for i, row := range [][]any{
		{"order_id", "uid", "item_id", "deliver_at", "note"},
		{"A", "007", "oops", time.Date(2027, 2, 6, 10, 0, 0, 0, time.UTC)},
	} {
		require.NoError(t, book.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &row))
	}
	data, err := book.WriteToBuffer()
	require.NoError(t, err)
	s, err := readEvents(t, data.String(), purchases)
	require.NoError(t, err)

	s, err = readEvents(t, strings.ReplaceAll(withheld(t, s), ",oops,", ",1,"), purchases)
	require.Empty(t, complaints(s, err))
	require.JSONEq(t, `{"order_id":"A","uid":"007","item_id":1,"quantity":1,"deliver_at":"2027-02-06T10:00:00Z"}`, string(s.At(0).JSON))
}

func TestUsers(t *testing.T) {
	for _, content := range []string{"1\r\n\r\n 2 \r\n1", "1,\n2,\n", "Winners of May\nUser ID\n1\n2\n", "name;uid\nAl;1\nBo;2\n",
		" uid\n-----\n 1\n 2\n(2 rows)\n", "1\n2\n\n(2 rows affected)\n", "`1\n'2\n共2人\n", "\"1\",\n\"2\"\nTotal: 2\n", "uid,item_id\n1,1\n2,1\n"} {
		s, err := readUsers(t, content)
		require.Empty(t, complaints(s, err), content)
		require.Equal(t, []string{"campaign c:1 1:1", "campaign c:2 1:1"}, brief(s), content)
	}
	for _, content := range []string{"ada\nbo\n", "auth0|1\nauth0|2\n", "{3f-1}\n{3f-2}\n", "uid\nAda Lane\n小茶\n", "a+1@example.com\nb/2==\n"} {
		s, err := readUsers(t, content)
		require.Empty(t, complaints(s, err), content)
		require.Equal(t, 2, s.Len())
	}
	for content, want := range map[string]string{
		"Spieler\n1\n2\n":        "looks like a heading",
		"Players\nada\nbo\n":     "looks like a heading",
		"uid\n1 2\n":             "several uids",
		"uid\n1，2\n":             "several uids",
		"1、2\n":                  "several uids",
		"1؛2\n":                  "several uids",
		"1:300\n":                "several uids",
		"1\n2\n二等奖\n3\nThanks\n": `row 3: "二等奖" looks like a heading`,
		"1/2\n":                  "several uids",
		"1。\n":                   "punctuation",
		"(1)\n(2)\n":             "punctuation",
		"'1',\n'2'\n":            "quote",
		"“1”\n":                  "quote",
		"1\n-----\n2\n":          "no letter or digit",
		"1\n(1 row)\n2\n":        "more rows follow",
		"uid,gem count\n1,5\n":   "--map 'quantity=gem count'",
		"uid,expires\n1,5\n":     "--ignore expires",
		"uid,item_id\n1,2\n":     "not what --item gives",
		"uid,qty\n1,2\n1,3\n":    "with another quantity",
		"uid,qty\n1,0\n":         "quantity is 0",
		"1 2 3\n":                "several uids",
		"1\n#late\n2\n":          "looks like a remark",
		"1;Al\n2;Bo\n":           "no column for uid",
		"1,2,3\n":                "no column for uid",
		"[\n\"a\"\n]":            "is JSON",
		"1\n1.23457E+17\n":       "row 2: uid \"1.23457E+17\" was rounded",
	} {
		require.Contains(t, complaints(readUsers(t, content)), want, content)
	}
}

// Whatever is read is sound for the worker, and no row is both sent and withheld.
func FuzzRead(f *testing.F) {
	f.Add(header+"A,1,1,1\nA,1,2,x\n\"B\",2,1,1\nB,2,2,1\n", false)
	f.Add(first+"\n{\n"+second, false)
	f.Add("["+first+`,{"order_id":1,"uid":1,"item_id":1,"deliver_at":"2027/2/6 1:00"}]`, false)
	f.Add("1\n2\n1\n", false)
	f.Add("type,"+refundHeader+"purchase,A,,1,1,,2\nrefund,A,R,,1,,1\nrefund,A,R,,,a,\nrefund,A,,,,,\nrefund,A,,,2,,\nrefund_reversal,A,R,,,,\n", false)
	f.Add("uid,qty\n---\n1,2\n1,3\nTotal,5", false)
	f.Add("order_id,uid,sku,status\nA,,b,\nA,1,a,paid\nB,2,a,void\nB,,c,\nA,1,a,void\n总额,总数\n1,2", true)
	f.Add(`{"order_id":1,"uid":1,"items":[{"sku":"a","count":2}],"status":"paid","pay":{"test":false}}`+"\n"+strconv.Quote(second), true)
	f.Fuzz(func(t *testing.T, content string, filtered bool) {
		if s, err := readUsers(t, content); err == nil {
			for raw := range s.All() {
				require.Empty(t, raw.Event().Flaw)
				require.Len(t, raw.Event().Items, 1)
			}
		}
		opts := purchases
		if filtered {
			opts = where(t, "status=paid")
		}
		if strings.HasPrefix(content, "type,") {
			opts.Type = ""
		}
		s, err := readEvents(t, content, opts)
		if err != nil {
			return
		}
		for raw := range s.All() {
			require.Empty(t, raw.Event().Flaw)
			require.False(t, slices.ContainsFunc(s.Withheld, func(p Problem) bool { return p.Row == raw.Row }))
		}
		require.LessOrEqual(t, s.Len()+len(s.Withheld)+s.LeftOut, s.Rows)
		withheld(t, s)
	})
}

func BenchmarkRead(b *testing.B) {
	const rows = 100_000
	for name, form := range map[string][2]string{
		"CSV":       {header, "ORD-%09d,%d,10,2\n"},
		"JSONLines": {"", `{"order_id":"ORD-%09d","uid":%d,"item_id":10,"quantity":2}` + "\n"},
	} {
		content := []byte(form[0])
		for i := range rows {
			content = fmt.Appendf(content, form[1], i, 20_000+i)
		}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				s, err := readEvents(b, string(content), Options{Type: grants.TypePurchase})
				require.NoError(b, err)
				require.Equal(b, rows, s.Len())
			}
			b.ReportMetric(rows*float64(b.N)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}

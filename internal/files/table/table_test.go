package table

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"
)

var people = Layout{Required: []string{"uid"}, Field: func(folded string) string {
	return map[string]string{"uid": "uid", "userid": "uid", "name": "name"}[folded]
}}

func open(t testing.TB, content string, opts Options) (*Reader, error) {
	f, err := Open("-", strings.NewReader(content), opts)
	if err != nil {
		return nil, err
	}
	t.Cleanup(f.Close)
	return f.Rows(people)
}

// readPeople gives each row as uid=name, and stops at any fault.
func readPeople(t testing.TB, content string, opts Options) (rows []string, err error) {
	r, err := open(t, content, opts)
	if err != nil {
		return nil, err
	}
	for row, err := range r.All() {
		if err != nil {
			return nil, err
		}
		uid, err := ID("uid", row.Cell(r.Column("uid")))
		if row.Err != nil {
			err = row.Err
		}
		if err != nil {
			return nil, r.Errorf(row.Number, "%w", err)
		}
		rows = append(rows, uid+"="+row.Cell(r.Column("name")))
	}
	return rows, nil
}

func encode(enc encoding.Encoding, text string) string {
	encoded, _ := enc.NewEncoder().String(text)
	return encoded
}

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

const clean = "uid,name\n007,小明\n2,Bo\n"

func TestOrdinaryFormsReadAlike(t *testing.T) {
	for name, c := range map[string]struct {
		content string
		opts    Options
	}{
		"clean":                {content: clean},
		"BOM and CRLF":         {content: "\uFEFFuid,name\r\n007,小明\r\n2,Bo"},
		"lone CR":              {content: strings.ReplaceAll(clean, "\n", "\r")},
		"gzip":                 {content: zipped(clean)},
		"UTF-16 with tabs":     {content: encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), strings.ReplaceAll(clean, ",", "\t"))},
		"GBK":                  {encode(simplifiedchinese.GBK, clean), Options{Encoding: "gbk"}},
		"semicolons":           {content: "uid;name;a,b,c,d\n007;小明;\n2;Bo;1,5\n"},
		"sep line":             {content: "sep=|\nuid|name\n007|小明\n2|Bo\n"},
		"padding":              {content: " User ID , \"Name\" \n\u200b007\u00a0, \"小明\" \n2\t,Bo,,\n"},
		"empty rows":           {content: "\nuid,name\n,\n007,小明\n  \n2,Bo\n,,\n\x1a"},
		"title":                {content: "Winners of 2027\nName,All players\n\n" + clean},
		"joined files":         {content: "uid,name\n007,小明\n\uFEFF\"UID\",\"Name\"\n2,Bo\n"},
		"text marks":           {content: "uid,name\n=\"007\",小明\n`2,Bo\n"},
		"quotes in notes":      {content: "uid,note,name\n007,\"two\nlines, \"\"so\"\"\",小明\n2,5\" sword,Bo\n"},
		"code fence":           {content: "```csv\n" + clean + "```\n"},
		"marks before letters": {content: "`uid,`name\n` 007,`小明\n'2,`Bo\n`,`\n"},
		"psql":                 {content: " uid | name\n-----+-----\n 007 | 小明\n 2   | Bo\n(2 rows)\n"},
		"mysql":                {content: "+-----+\n| uid | name |\n+-----+\n| 007 | 小明 |\n| 2 | Bo |\n+-----+\n2 rows in set (0.00 sec)\n"},
		"Markdown":             {content: "| uid | name |\n|:---|---:|\n| 007 | 小明 |\n| 2 | Bo |\n"},
		"totals":               {content: clean + "\nGRAND TOTAL:,9\nExported on 2027-02-06\n"},
		"labels and sums":      {content: "uid,name,a,b\n007,小明,,\n2,Bo,,\n总笔数,总金额,,\n`2,`9.00,,\n#导出时间\n"},
		"labels in data":       {content: "note,uid,name\n#1,007,小明\nTotal recall,2,Bo\n"},
		"ignored":              {"uid,user_id,name\n007,x,小明\n2,y,Bo\n", Options{Ignore: []string{"User ID"}}},
		"mapped":               {"uid,Buyer,name\nx,007,小明\ny,2,Bo\n", Options{Map: map[string]string{"uid": "buyer"}}},
		"mapped backwards":     {"买家,name\n007,小明\n2,Bo\n", Options{Map: map[string]string{"买家": "uid"}}},
	} {
		rows, err := readPeople(t, c.content, c.opts)
		require.NoError(t, err, name)
		require.Equal(t, []string{"007=小明", "2=Bo"}, rows, name)
	}
}

func TestAmbiguityIsNamed(t *testing.T) {
	many := clean + strings.Repeat("3,Cy\n", 1000)
	for content, want := range map[string]string{
		"\n \n":                              "the file is empty",
		encode(simplifiedchinese.GBK, clean): "row 2: the text is not UTF-8; give its encoding, such as --encoding gbk",
		"u\x00i\x00d\x00":                    "--encoding utf-16le",
		"player,name\n1,a\n":                 `no column for uid; row 1 has "player", "name"`,
		"uid,user_id\n1,2\n":                 `"uid" and "user_id", both stand for uid`,
		"1,Al\n" + clean:                     "row 1: it looks like data, but the header is below it",
		clean + "\n3\n":                      "row 5: it has 1 of the header's 2 cells",
		clean + "#1003":                      "row 4: it has 1 of the header's 2 cells",
		"uid,name,a\nSum,9,\n3,4":            "row 2: it looks like a row of totals",
		"uid,name,a\n1,Al,\nExported\n3":     "it has 1 of the header's 3 cells",
		clean + "'3',Cy\n":                   "begins or ends with a quote",
		clean + strings.Repeat("# x\n", 60):  "row 4: from here on, more than 50 rows",
		clean + "3,Smith, Cy\n":              "row 4: it has 3 cells",
		clean + "Total,\n3,Cy\n":             "row 4: it looks like a row of totals",
		clean + "3,\"Cy\n4,Di\n":             "row 4: a quote opens here and is never closed",
		clean + "3,\"Cy\n4,\"Di\"\n":         "row 4: a quote opens here and is closed in the middle",
		"uid,name\n1,\"a\nb\"\n1.2E+17,c\n":  `row 3: uid "1.2E+17" was rounded`,
		zipped(many)[:len(zipped(many))-12]:  "ends too early",
		strings.Repeat("x", 2<<20):           "longer than 1 MiB",
		strings.Repeat("\"\n\",", 20_000):    "more than 16,384 cells",
		"\xd0\xcf\x11\xe0\xa1":               "old .xls workbook",
		"PK\x03\x04":                         "damaged or cut short",
	} {
		_, err := readPeople(t, content, Options{})
		require.ErrorContains(t, err, want)
	}
	_, err := readPeople(t, clean, Options{Map: map[string]string{"name": "Nick"}})
	require.ErrorContains(t, err, `--map names the column "Nick"`)
	_, err = readPeople(t, clean, Options{Ignore: []string{"Nick"}})
	require.ErrorContains(t, err, `--ignore names the column "Nick"`)
}

func TestNotesListWhatWasNotRead(t *testing.T) {
	r, err := open(t, "Our players\n,uid,Level\n0,1,9\nTotal,,9\n", Options{})
	require.NoError(t, err)
	for _, err := range r.All() {
		require.NoError(t, err)
	}
	require.Equal(t, []string{`Passed over above the header in row 2: "Our players"`, `Passed over as a summary, from row 4 on: "Total 9"`, `Unused columns: "column 1", "Level"`}, r.Notes())
}

func TestCells(t *testing.T) {
	for cell, want := range map[string]string{"007": "007", "'A1": "A1", "O'Neil": "O'Neil", "12e345": "12e345", "auth0|1": "auth0|1", "1.5": "1.5", "2.0001E+4": "20001"} {
		id, err := ID("uid", cell)
		require.NoError(t, err)
		require.Equal(t, want, id)
	}
	for _, cell := range []string{"1.23457E+17", "1,23457E+17", "1E+15", "1.2345678901234567E+16", "20001.0", "20,001", "20 001", "２", "#N/A", "NULL", "a\uFFFD"} {
		_, err := ID("uid", cell)
		require.Error(t, err, cell)
	}
	for cell, want := range map[string]int64{"010": 10, "2.0": 2, "2,00": 2, "1.5E+01": 15} {
		n, err := WholeNumber("quantity", cell)
		require.NoError(t, err)
		require.Equal(t, want, n)
	}
	for _, cell := range []string{"1.000", "1,500", "2.5", "-1", "1.2E+05", "x", "99999999999999999999"} {
		_, err := WholeNumber("quantity", cell)
		require.Error(t, err, cell)
	}
}

func TestTimes(t *testing.T) {
	shanghai, err := Options{Timezone: "Asia/Shanghai"}.Clock()
	require.NoError(t, err)
	for _, text := range []string{
		"2027-02-06T13:00:00+08:00", "2027-02-06 13:00:00", "2027/2/6 13:00", "6 Feb 2027 1:00 pm", "2027-02-06 05:00:00 UTC",
		"2027-02-06 10:30:00+0530", "2027-02-06 00:00:00.000-05", "2027-02-06t05:00z",
	} {
		at, err := shanghai.Parse(text)
		require.NoError(t, err, text)
		require.Equal(t, "2027-02-06T05:00:00Z", at.UTC().Format(time.RFC3339Nano), text)
	}
	for _, text := range []string{"06/02/27", "46424", "2027-02-30", "2027-02-06 13:00 CST"} {
		_, err := shanghai.Parse(text)
		require.ErrorIs(t, err, errTimeForm, text)
	}
	_, err = Clock{}.Parse("2027-02-06")
	require.ErrorIs(t, err, errNoZone)
	berlin, _ := Options{Timezone: "Europe/Berlin"}.Clock()
	_, err = berlin.Parse("2027-03-28 02:30")
	require.ErrorContains(t, err, "does not exist")
}

func TestADateAloneIsItsDaysStartThoughMidnightIsSkippedOrRepeated(t *testing.T) {
	for zone, start := range map[string]string{
		"America/Santiago": "2025-09-07T01:00:00-03:00", "Africa/Cairo": "2025-04-25T01:00:00+03:00", "America/Havana": "2025-11-02T00:00:00-04:00",
	} {
		clock, _ := Options{Timezone: zone}.Clock()
		at, err := clock.Parse(start[:10])
		require.NoError(t, err, zone)
		require.Equal(t, start, at.Format(time.RFC3339))
		_, err = clock.Parse(start[:10] + " 00:00")
		require.Error(t, err, zone)
	}
}

func TestATimeThatTheClocksRepeatNeedsItsOffset(t *testing.T) {
	for zone, day := range map[string]string{"Europe/Berlin": "2027-10-31 02:", "America/New_York": "2027-11-07 01:", "Australia/Lord_Howe": "2027-04-04 01:"} {
		clock, _ := Options{Timezone: zone}.Clock()
		_, err := clock.Parse(day + "30")
		require.ErrorContains(t, err, "comes twice in "+zone)
		for _, text := range []string{day + "30 +01:00", day[:11] + "00:59", day[:11] + "03:00"} {
			_, err = clock.Parse(text)
			require.NoError(t, err, text)
		}
	}
}

func TestDateOrder(t *testing.T) {
	for _, text := range []string{"6/2/2027 13:00:00.5", "06.02.2027 1:00:00.5 PM", "06-02-2027T13:00:00.5Z"} {
		_, err := Clock{Zone: time.UTC}.Parse(text)
		require.ErrorContains(t, err, "--date-order dmy")
		for order, want := range map[DateOrder]string{DayFirst: "2027-02-06T13:00:00.5Z", MonthFirst: "2027-06-02T13:00:00.5Z"} {
			at, err := Clock{time.UTC, order}.Parse(text)
			require.NoError(t, err, text)
			require.Equal(t, want, at.Format(time.RFC3339Nano))
		}
	}
	_, err := Clock{time.UTC, MonthFirst}.Parse("25/3/2023")
	require.ErrorContains(t, err, "is not a time under --date-order mdy")
	_, err = Clock{time.UTC, DayFirst}.Parse("06/02/27")
	require.ErrorIs(t, err, errTimeForm)
}

// A file that is cut off anywhere in its last row never just loses that row.
func TestACutOffRowIsNoSummary(t *testing.T) {
	for _, last := range []string{"#1003,3,Cy", "#SH7,3,Cy", "2027-02-06 10:00,3,Cy", "`2027,`3,`Cy", "Ada Lane,3,Cy", "宝石,3,Cy"} {
		for end := 2; end < strings.LastIndexByte(last, ','); end++ {
			_, err := readPeople(t, "note,uid,name\nx,1,Al\n"+last[:end], Options{})
			require.Error(t, err, last[:end])
		}
	}
}

// Any text in a quoted cell comes back, and leaves the next row alone.
func FuzzQuotedCell(f *testing.F) {
	f.Add("a,\"b\"\nc")
	f.Add("=1+1'")
	f.Fuzz(func(t *testing.T, name string) {
		want := []string{name}
		if stripCells(want); want[0] != name || strings.ContainsAny(name, "\r\x00") || strings.ToValidUTF8(name, "") != name {
			return
		}
		escaped := Escape(name)
		require.False(t, escaped != "" && strings.Contains(formulaStarts, escaped[:1]))
		rows, err := readPeople(t, fmt.Sprintf("uid,name\n1,\"%s\"\n2,Bo\n", strings.ReplaceAll(escaped, `"`, `""`)), Options{})
		require.NoError(t, err)
		require.Equal(t, []string{"1=" + name, "2=Bo"}, rows)
	})
}

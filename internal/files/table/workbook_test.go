package table

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"
)

// book makes a workbook whose first sheet has a header, a user, and then what edit adds.
func book(t testing.TB, edit func(*excelize.File) error) string {
	f := excelize.NewFile()
	defer f.Close()
	require.NoError(t, f.SetSheetRow("Sheet1", "A2", &[]string{"User ID", "Name"}))
	require.NoError(t, f.SetSheetRow("Sheet1", "A3", &[]any{123456789012345, "Al"}))
	require.NoError(t, edit(f))
	data, err := f.WriteToBuffer()
	require.NoError(t, err)
	return data.String()
}

func secondSheet(f *excelize.File) error {
	_, _ = f.NewSheet("More")
	return f.SetSheetCol("More", "A1", &[]string{"uid", "9"})
}

func TestWorkbookKeepsIDs(t *testing.T) {
	rows, err := readPeople(t, book(t, func(f *excelize.File) error {
		_, _ = f.NewSheet("Empty")
		scientific, _ := f.NewStyle(&excelize.Style{NumFmt: 11})
		_ = f.SetCellStyle("Sheet1", "A3", "A3", scientific)
		_ = f.SetCellStr("Sheet1", "D4", "a remark beside the table")
		_ = f.SetCellDefault("Sheet1", "A6", "1.0E7")
		return f.SetCellStr("Sheet1", "A5", "1234567890123450000")
	}), Options{})
	require.NoError(t, err)
	require.Equal(t, []string{"123456789012345=Al", "1234567890123450000=", "10000000="}, rows)

	rows, err = readPeople(t, book(t, secondSheet), Options{Sheet: "more"})
	require.NoError(t, err)
	require.Equal(t, []string{"9="}, rows)
}

func TestTheOneSheetWithTheFieldsIsRead(t *testing.T) {
	content := book(t, func(f *excelize.File) error {
		_, _ = f.NewSheet("Read me")
		_ = f.MoveSheet("Read me", "Sheet1")
		return f.SetSheetCol("Read me", "A1", &[]string{"Name", "Exported today"})
	})
	rows, err := readPeople(t, content, Options{})
	require.NoError(t, err)
	require.Equal(t, []string{"123456789012345=Al"}, rows)
	r, _ := open(t, content, Options{})
	require.Equal(t, []string{`Read the sheet "Sheet1". Passed over, since they lack the fields: "Read me"`}, r.Notes())
}

func TestWorkbookAmbiguityIsNamed(t *testing.T) {
	for want, edit := range map[string]func(*excelize.File) error{
		`row 7: uid "1.23457E+15" was rounded`: func(f *excelize.File) error { return f.SetCellInt("Sheet1", "A7", 1234567890123450) },
		`row 7: uid "42" is shown as 00042`: func(f *excelize.File) error {
			padded, _ := f.NewStyle(&excelize.Style{CustomNumFmt: new("00000")})
			_ = f.SetCellInt("Sheet1", "A7", 42)
			_ = f.SetCellInt("Sheet1", "B3", 42)
			return f.SetCellStyle("Sheet1", "A3", "B7", padded)
		},
		"row 3: it is hidden":                               func(f *excelize.File) error { return f.SetRowVisible("Sheet1", 3, false) },
		`the sheets "Sheet1", "More" all have data`:         secondSheet,
		`cell "B4" holds a formula that was never computed`: func(f *excelize.File) error { return f.SetCellFormula("Sheet1", "B4", "1+1") },
	} {
		_, err := readPeople(t, book(t, edit), Options{})
		require.ErrorContains(t, err, want)
	}
}

func TestWorkbookTimes(t *testing.T) {
	for _, date1904 := range []bool{false, true} {
		r, err := open(t, book(t, func(f *excelize.File) error {
			_ = f.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: &date1904})
			return f.SetCellValue("Sheet1", "B3", time.Date(2027, 2, 6, 23, 59, 59, 0, time.UTC))
		}), Options{Timezone: "+08:00"})
		require.NoError(t, err)
		at, err := r.Time("at", r.ahead[0].Cell(1))
		require.NoError(t, err)
		require.Equal(t, "2027-02-06T23:59:59+08:00", at.Format(time.RFC3339Nano))
	}
}

func TestBrokenArchivesAreRefused(t *testing.T) {
	archive := func(content string, size uint64) string {
		var out bytes.Buffer
		w := zip.NewWriter(&out)
		part, _ := w.CreateRaw(&zip.FileHeader{Name: "xl/worksheets/sheet1.xml", UncompressedSize64: size, CompressedSize64: uint64(len(content))})
		_, _ = fmt.Fprint(part, content)
		require.NoError(t, w.Close())
		return out.String()
	}
	for content, want := range map[string]string{
		archive("<a/>", 2<<30): "at most 1 GiB",
		archive("<row>", 5):    "damaged",
		archive("<a/>", 4):     "no xlsx workbook",
	} {
		_, err := readPeople(t, content, Options{})
		require.ErrorContains(t, err, want)
	}
}

// The archive is kept sound, since its checksums would stop nearly every mutation.
func FuzzWorkbook(f *testing.F) {
	sound := book(f, func(f *excelize.File) error { return f.SetCellDefault("Sheet1", "A4", "1.0E7") })
	archive, err := zip.NewReader(strings.NewReader(sound), int64(len(sound)))
	require.NoError(f, err)
	for i, part := range archive.File {
		r, err := part.Open()
		require.NoError(f, err)
		content, err := io.ReadAll(r)
		require.NoError(f, err)
		if !strings.Contains(part.Name, "theme") && !strings.HasPrefix(part.Name, "docProps") {
			f.Add(uint8(i), content)
		}
	}
	f.Fuzz(func(t *testing.T, changed uint8, content []byte) {
		var out strings.Builder
		w := zip.NewWriter(&out)
		for i, part := range archive.File {
			if i != int(changed)%len(archive.File) {
				require.NoError(t, w.Copy(part))
				continue
			}
			to, err := w.CreateHeader(&zip.FileHeader{Name: part.Name})
			require.NoError(t, err)
			_, _ = to.Write(content) // Close reports it
		}
		require.NoError(t, w.Close())
		if _, err := readPeople(t, out.String(), Options{}); err != nil {
			require.Regexp(t, `^standard input(:| row \d+:) `, err.Error())
		}
	})
}

// A limit on the size of files stands in for a full disk. The texts are more than the
// 16 MiB from which excelize would keep them in a temporary file.
func TestAFullTemporaryDirectoryChangesNoCell(t *testing.T) {
	const users = 600
	content := book(t, func(f *excelize.File) error {
		for n := range users {
			_ = f.SetSheetRow("Sheet1", fmt.Sprint("A", n+4), &[]string{fmt.Sprint("user-", n), "", fmt.Sprint(n, strings.Repeat("x", 30_000))})
		}
		return nil
	})
	var usual syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: usual.Max}))
	rows, err := readPeople(t, content, Options{})
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
	require.NoError(t, err)
	require.Len(t, rows, users+1)
	require.Equal(t, "user-599=", rows[users])
}

package backpackfile_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/importing"
	"github.com/grantworker/grantworker/internal/files/backpackfile"
	"github.com/grantworker/grantworker/internal/files/table"
)

const header = "uid,item_id,status,idempotent,create_time,quantity,remaining\n"

func read(text string) (*importing.File, error) {
	file, _, err := backpackfile.Read(context.Background(), "-", strings.NewReader(text), table.Options{Timezone: "+08:00"})
	return file, err
}

func TestAnExportReadsTheSameHoweverItWasSaved(t *testing.T) {
	for _, text := range []string{
		"uid,item_id,status,idempotent,create_time\n007,10,1,10_3_A_1,2024-05-19 09:47:13.698\n",
		"\uFEFFID;User ID;Item ID;Status;Idempotency Key;Created At\r\n1; 007 ;10.0;1;10_3_A_1;2024-05-19T01:47:13.698Z\r\n;;;;;\r\n",
		"uid\titem_id\tremaining\tidempotent\tcreate_time\tqty\n007\t10\t0\t10_3_A_1\t2024-05-19 01:47:13.698+00\t\\N\n",
	} {
		file, err := read(text)
		require.NoError(t, err)
		require.Empty(t, file.Problems.Rows)
		require.Len(t, file.Rows, 1)
		file.Rows[0].CreatedAt = file.Rows[0].CreatedAt.UTC()
		require.Equal(t, importing.Row{
			Number: 2, Source: 3, BusinessID: "A_1", ItemID: 10, UID: "007", Quantity: 1, Spent: 1,
			CreatedAt: time.Date(2024, 5, 19, 1, 47, 13, 698e6, time.UTC),
		}, file.Rows[0])
	}
}

func TestARowFromTheHourThatTheClocksRepeatTakesTheLaterTime(t *testing.T) {
	text := header + "7,1,0,1_3_A,2024-11-03 01:30:00,,\n"
	file, _, err := backpackfile.Read(t.Context(), "-", strings.NewReader(text), table.Options{Timezone: "America/New_York"})
	require.NoError(t, err)
	require.Len(t, file.Rows, 1)
	require.Equal(t, time.Date(2024, 11, 3, 6, 30, 0, 0, time.UTC), file.Rows[0].CreatedAt.UTC())
}

func TestUnreadableRowsAreNamed(t *testing.T) {
	for row, want := range map[string]string{
		"1.23457E+17,1,0,1_3_A,2024-01-01,,":   "rounded by a spreadsheet",
		"7,1,0,1_3_1.23457E+17,2024-01-01,,":   "rounded by a spreadsheet",
		",1,0,1_3_A,2024-01-01,,":              "uid is missing",
		"7,x,0,1_3_A,2024-01-01,,":             "item_id",
		"7,1,0,01_3_A,2024-01-01,,":            "is not of the form",
		"7,1,0,2_3_A,2024-01-01,,":             "does not begin with the row's item_id",
		"7,1,0,1_1_007,2024-01-01,,":           "must end with the row's uid",
		"7,1,0,1_4_spring:8,2024-01-01,,":      "campaign's key",
		"7,1,0,1_3_ A,2024-01-01,,":            "begins or ends with a space",
		"7,1,2,1_3_A,2024-01-01,,":             `status "2" must be 0`,
		"7,1,,1_3_A,2024-01-01,,":              `status "" must be 0`,
		"7,1,0,1_3_A,2024-01-01,0,":            "quantity is 0",
		"7,1,0,1_3_A,2024-01-01,2,3":           "more than the quantity",
		"7,1,1,1_3_A,2024-01-01,2,1":           "status 1 means spent",
		"7,1,0,1_3_A,01/02/2024,,":             "create_time",
		"7,1,0,1_3_A,0000-00-00 00:00:00,,":    "create_time",
		"7,1,0,1_3_A,2024-01-01,9999999999,10": "quantity is",
	} {
		file, err := read(header + "7,1,0,1_4_spring:7,2024-01-01,,\n" + row + "\n")
		require.NoError(t, err, row)
		require.Len(t, file.Rows, 1, row)
		require.Equal(t, 3, file.Problems.Rows[0].Row, row)
		require.Contains(t, file.Problems.Rows[0].Detail, want)
	}
}

func TestSpendingCannotBeLeftOut(t *testing.T) {
	_, err := read("uid,item_id,state,idempotent,create_time\n7,1,1,1_3_A,2024-01-01\n")
	require.ErrorContains(t, err, "no column for status")
}

func TestAColumnThatMayBeTheQuantityStops(t *testing.T) {
	_, err := read("uid,item_id,status,idempotent,create_time,数量\n7,1,0,1_3_A,2024-01-01,500\n")
	require.ErrorContains(t, err, "give --map quantity=数量 if it is, or --ignore 数量")
}

func TestARowThatWasTakenBackIsNotImported(t *testing.T) {
	file, err := read("uid,item_id,status,idempotent,create_time,deleted_at\n7,1,0,1_3_A,2024-01-01,NULL\n7,1,0,1_3_B,2024-01-01,2024-02-01\n")
	require.NoError(t, err)
	require.Len(t, file.Rows, 1)
	require.Contains(t, file.Problems.Rows[0].Detail, "--ignore deleted_at")
}

func FuzzRead(f *testing.F) {
	f.Add("7,1,0,1_4_spring:7,2024-01-01,5,2\n7,1,1,1_3_A,2024-01-01 10:00:00,,\n")
	f.Fuzz(func(t *testing.T, rows string) {
		if names, _, err := backpackfile.ReadNames(t.Context(), "-", strings.NewReader("uid,name\n"+rows), table.Options{}); err == nil {
			for _, row := range names.Rows {
				require.NoError(t, grants.CheckID("uid", row.UID))
			}
		}
		file, err := read(header + rows)
		if err != nil {
			return
		}
		for _, row := range file.Rows {
			require.NoError(t, grants.CheckID("uid", row.UID))
			require.NotContains(t, row.Key(row.ItemID), "\x00")
			require.True(t, 0 <= row.Spent && row.Spent <= row.Quantity && row.Quantity > 0)
		}
	})
}

func TestALongFileKeepsEveryRowInOrder(t *testing.T) {
	const rows = 40_000
	file, err := read(header + strings.Repeat("7,1,0,1_3_A,2024-01-01T00:00:00Z,,\n", rows))
	require.NoError(t, err)
	require.Len(t, file.Rows, rows)
	for i, row := range file.Rows {
		require.Equal(t, i+2, row.Number)
	}
}

package cli

import (
	"encoding/json/v2"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"
)

const unruly = "玩家\x1b[2J\x7f\u009b2J\u202e\U000e0041😀"

func TestJSONEscapesWhatATerminalActsOn(t *testing.T) {
	var out strings.Builder
	require.NoError(t, (&Env{Stdout: &out}).PrintJSON(unruly))
	require.Equal(t, `"玩家\u001b[2J\u007f\u009b2J\u202e\udb40\udc41😀"`+"\n", out.String())
	var back string
	require.NoError(t, json.Unmarshal([]byte(out.String()), &back))
	require.Equal(t, unruly, back)
}

func TestLinesNotesAndErrorsStayText(t *testing.T) {
	var out strings.Builder
	env := &Env{Stdout: &out, Stderr: &out}
	env.Linef("%s\nforged", unruly)
	env.Notef("%s", unruly)
	require.Equal(t, exitFailed, report(&out, "tool", errors.New("first\n"+unruly)))
	const shown = `玩家\x1b[2J\x7f\u009b2J\u202e\U000e0041😀`
	require.Equal(t, shown+`\nforged`+"\n"+shown+"\ntool: first\n"+shown+"\n", out.String())
}

func TestNumbersAreDecimal(t *testing.T) {
	type flags struct {
		IDs     []int64 `arg:"" optional:""`
		Limit   int     `default:"25"`
		Version int32
		Seq     uint64
		Timeout time.Duration
	}
	var got flags
	parser := kong.Must(&got, decimalNumbers()...)
	_, err := parser.Parse([]string{"010", "09", "--version=010", "--seq", "010", "--timeout=2m"})
	require.NoError(t, err)
	require.Equal(t, flags{[]int64{10, 9}, 25, 10, 10, 2 * time.Minute}, got)

	for arg, want := range map[string]string{
		"0x10": "plain digits", "--limit=1,000": "plain digits", "--seq=-1": "plain digits", "--version=3000000000": "too large",
	} {
		_, err := parser.Parse([]string{arg})
		require.ErrorContains(t, err, want, arg)
	}
}

func TestOnlyListsAndMapsMayBeRepeated(t *testing.T) {
	type flags struct {
		UID  string `aliases:"user"`
		Yes  bool
		Item []int64
		Map  map[string]string `mapsep:"none"`
	}
	parse := func(args string) (got flags, err error) {
		_, err = kong.Must(&got, noRepeats()...).Parse(strings.Fields(args))
		return got, err
	}
	got, err := parse("--item 1 --map uid=a;b --uid 7 --item 2 --map name=")
	require.NoError(t, err)
	require.Equal(t, flags{UID: "7", Item: []int64{1, 2}, Map: map[string]string{"uid": "a;b", "name": ""}}, got)

	for args, named := range map[string]string{
		"--uid 1 --yes --uid=2": "--uid", "--uid 1 --user 2": "--uid", "--yes=false --yes": "--yes", "--map uid= --map uid=b": `--map: "uid"`,
	} {
		_, err := parse(args)
		require.ErrorContains(t, err, named+" is given more than once", args)
	}
}

package examples_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dustin/go-humanize"
	"github.com/stretchr/testify/require"
)

const gems = `select coalesce(sum(remaining), 0) from grantworker.user_backpack where item_id = 10`

// mistake is a line of a recipe's file with one text replaced, and the error that it must cause.
type mistake struct {
	line           int
	old, new, want string
}

var webhookRecipes = []struct {
	heading, program, file string
	// gems is the balance after each line of the file.
	gems     []int64
	mistakes []mistake
}{
	{
		"A shop on Stripe", "stripe", "stripe/webhooks.jsonl", []int64{1500, 1000, 0, 1000, 1500, 1000, 1000, 2000, 1000, 2000},
		[]mistake{
			{0, `"uid"`, `"user"`, "uid is missing"},
			{1, `"items"`, `"note"`, "re_1 names no items"},
			{1, `\"com.example.gems500\":1`, ``, "re_1 names no items"},
			{1, `\":1`, `\":0`, "give 1 or more"},
		},
	},
	{
		"App Store purchases", "stores", "stores/apple.jsonl", []int64{1500, 1000, 1500, 1000, 1500},
		[]mistake{
			{0, `"appAccountToken"`, `"other"`, "uid is missing"},
			{1, `33333`, `40000`, "40% of 3, which is no whole number of units"},
			{1, `33333`, `1`, "no whole number of units"},
		},
	},
	{
		"Google Play purchases", "stores", "stores/play.jsonl", []int64{2500, 2000, 1000, 1500, 1000},
		[]mistake{
			{0, `"PURCHASED"`, `"PENDING"`, "fetch it again later"},
			{1, `"refundableQuantity":4`, `"refundableQuantity":5`, "fetch it again later"},
		},
	},
}

func TestWebhookRecipes(t *testing.T) {
	t.Parallel()
	programs := build(t, "./stripe", "./stores")
	for _, r := range webhookRecipes {
		lines := slices.Collect(strings.Lines(readFile(t, r.file)))
		require.Len(t, r.gems, len(lines))
		program, final := filepath.Join(programs, r.program), r.gems[len(lines)-1]

		t.Run(r.heading+", a step at a time", func(t *testing.T) {
			s := newSite(t)
			for _, m := range r.mistakes {
				output, err := s.command("shop", feed(program, strings.Replace(lines[m.line], m.old, m.new, 1))).CombinedOutput()
				require.Error(t, err)
				require.Contains(t, string(output), m.want)
			}
			// Each step sends all earlier notifications again.
			for i, want := range r.gems {
				s.run(feed(program, lines[:i+1]...))
				s.AwaitRows(gems, fmt.Sprint(want))
			}
			s.AwaitRows(`select reason from grantworker.parked_events`)
		})

		t.Run(r.heading+", as the docs say, after its last notifications", func(t *testing.T) {
			s := newSite(t)
			for _, line := range slices.Backward(lines) {
				// One that comes too early may fail, and its provider then sends it again.
				s.run(feed(program+" || true", line))
			}
			text, commands := recipe(t, r.heading)
			s.run(commands)
			s.AwaitRows(`select reason from grantworker.parked_events`)
			s.AwaitRows(gems, fmt.Sprint(final))
			require.Contains(t, text, "That leaves "+humanize.Comma(final)+" gems.")
		})
	}

	t.Run("an unpaid purchase grants nothing", func(t *testing.T) {
		s := newSite(t)
		paid, _, _ := strings.Cut(readFile(t, "stores/play.jsonl"), "\n")
		s.run(feed(filepath.Join(programs, "stores"),
			strings.Replace(paid, `"purchase":{`, `"purchase":{"testPurchaseContext":{"fopType":"TEST"},`, 1),
			strings.Replace(paid, `"PURCHASED"`, `"CANCELLED"`, 1)))
		require.Empty(t, s.Rows(`select business_id from grantworker.receipts`))
	})
}

// feed returns a script that gives the lines to a command.
func feed(command string, lines ...string) string {
	return fmt.Sprintf("printf %%s '%s' | %s", strings.Join(lines, ""), command)
}

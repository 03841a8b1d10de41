package eventfile

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/files/table"
)

const refundHeader = "order_id,refund_id,uid,item_id,sku,quantity\n"

var refunds = Options{Type: grants.TypeRefund}

func sent(t *testing.T, s *Set, err error) (events []string) {
	require.Empty(t, complaints(s, err))
	for raw := range s.All() {
		events = append(events, raw.Type+" "+string(raw.JSON))
	}
	return events
}

func TestRowsOfOneRefundBecomeOneEvent(t *testing.T) {
	s, err := readEvents(t, "type,"+refundHeader+"purchase,A,,7,10,,9\nrefund,A,R1,,10,,2\nrefund,A,R2,,10,,2\nrefund,A,R1,7,,hat,1\n"+
		"Refund_Reversal,A,R1,,10,,2\nrefund,B,,,,,\nrefund,C,,,1,,1\n", Options{})
	require.Equal(t, []string{
		`purchase {"order_id":"A","uid":"7","item_id":10,"quantity":9}`,
		`refund {"order_id":"A","refund_id":"R1","uid":"7","items":[{"item_id":10,"quantity":2},{"sku":"hat","quantity":1}]}`,
		`refund {"order_id":"A","refund_id":"R2","item_id":10,"quantity":2}`,
		`refund_reversal {"order_id":"A","refund_id":"R1"}`,
		`refund {"order_id":"B"}`,
		`refund {"order_id":"C","item_id":1,"quantity":1}`,
	}, sent(t, s, err))
	require.Regexp(t, "for their whole order, and the file has 1.*no refund_id: 1", strings.Join(s.Notes, " "))
}

func TestNoRefundIsGuessed(t *testing.T) {
	for content, want := range map[string]string{
		refundHeader + "A,R1,,10,,2\nA,R1,,,,\n":             "row 3 of the same refund names none",
		refundHeader + "A,R1,,10,,2\nA,,,11,,1\n":            "refund_id is missing, but row 2 gives one",
		refundHeader + "A,R1,,10,,2\n,R1,,11,,1\n":           "order_id is missing",
		refundHeader + "A,R1,,10,,2\nA,R1,,11,,-1\n":         "must be a whole number",
		refundHeader + "A,R1,1,10,,2\nA,R1,2,11,,1\n":        "an order has one user",
		refundHeader + "A,R1,,10,,2\nA,R1,,10,,2\n":          "it repeats row 2",
		refundHeader + "A,R1,,,,2\n":                         "names no item",
		refundHeader + "A,R1,,gems,,2\n":                     "--map sku=item_id",
		"order_id,item_id,amount\nA,10,5\n":                  "does not say how many units",
		"order_id,Item name\nA,Gems\n":                       "is for part of its order",
		"order_id,item_id,quantity,Refunded qty\nA,10,5,2\n": "--map 'quantity=Refunded qty'",
	} {
		s, err := readEvents(t, content, refunds)
		require.Contains(t, complaints(s, err), want, content)
		require.True(t, err != nil || s.Len() == 0, content)
	}
	s, err := readWith(t, "order_id,refund_id,item_id,Item name,Refunded qty,Refund amount\nA,R1,10,Gems,2,1.98\n",
		table.Options{Map: map[string]string{"quantity": "Refunded qty"}}, refunds)
	require.Equal(t, []string{`refund {"order_id":"A","refund_id":"R1","item_id":10,"quantity":2}`}, sent(t, s, err))
}

func TestAFilterTakesOrLeavesWholeRefunds(t *testing.T) {
	const rows = "order_id,refund_id,item_id,quantity,status\nA,R1,10,2,done\nA,R2,11,1,failed\n"
	opts := where(t, "status=done")
	opts.Type = grants.TypeRefund
	s, err := readEvents(t, rows, opts)
	require.Equal(t, []string{`refund {"order_id":"A","refund_id":"R1","item_id":10,"quantity":2}`}, sent(t, s, err))
	for _, more := range []string{"A,R2,12,1,done\n", "A,R2,12,1,\n", "A,R1,11,1,failed\nA,R3,11,1,done\n"} {
		require.Contains(t, complaints(readEvents(t, rows+more, opts)), "takes another part", more)
	}
}

func TestValidUntil(t *testing.T) {
	const header = "order_id,uid,item_id,Valid until\n"
	for _, content := range []string{
		header + "A,1,1,2999-02-06\nA,,2,2999-02-06 08:00+08:00\n",
		`{"order_id":"A","uid":1,"items":[{"item_id":1},{"item_id":2}],"validUntil":"2999-02-06"}`,
	} {
		s, err := readEvents(t, content, purchases)
		require.Equal(t, []string{`purchase {"order_id":"A","uid":"1","items":[{"item_id":1,"quantity":1},{"item_id":2,"quantity":1}],"valid_until":"2999-02-06T00:00:00Z"}`},
			sent(t, s, err))
	}
	for content, want := range map[string]string{
		header + "A,1,1,2999-02-06\nA,1,2,\n":              "valid_until is not that of row 2",
		header + "A,1,1,soon\n":                            "valid_until",
		header + "A,1,1,1970-01-01\n":                      "outside the years",
		"order_id,uid,item_id,Ends at\nA,1,1,2999-02-06\n": "--map 'valid_until=Ends at'",
	} {
		require.Contains(t, complaints(readEvents(t, content, purchases)), want, content)
	}
}

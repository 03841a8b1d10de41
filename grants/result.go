package grants

import (
	"encoding/hex"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strconv"
	"time"
)

// Result tells upstreams what became of an event.
type Result struct {
	// ID is the same on every redelivery of this result.
	ID         string `json:"id"`
	Source     string `json:"source"`
	BusinessID string `json:"business_id,omitempty"`
	UID        string `json:"uid,omitempty"`
	// Revision orders the results of one order: the highest is the latest. A parked event has none.
	Revision int32   `json:"revision,omitzero"`
	RefundID string  `json:"refund_id,omitempty"`
	Outcome  Outcome `json:"outcome"`
	Reason   Reason  `json:"reason,omitempty"`
	// ItemID is the item whose limit refused the order.
	ItemID    int64        `json:"item_id,omitzero"`
	Detail    string       `json:"detail,omitempty"`
	SettledAt time.Time    `json:"settled_at"`
	Items     []ResultItem `json:"items"`
	LeftOut   []LeftOut    `json:"left_out,omitempty"`
	// Repaid is the price that went back to the user with a revoked exchange.
	Repaid []Line `json:"repaid,omitempty"`
}

// ResultItem is an item that was granted, refused, taken back or returned.
type ResultItem struct {
	ItemID   int64 `json:"item_id"`
	Quantity int64 `json:"quantity"`
	// SKU is set, and ItemID is 0, if a refused order named a SKU that no item has.
	SKU string `json:"sku,omitempty"`
	// Spent comes with a refund: what could not be taken back.
	Spent int64 `json:"spent"`
}

// ResultMessage is one JSON document of results that share a subject.
type ResultMessage struct {
	Outcome Outcome
	Source  string
	Count   int
	Body    []byte // {"results":[…]}
	// ChangedUsers are those whose backpacks the results tell of a change in.
	ChangedUsers []string
}

// UnknownSource stands for a source's name where an event has no usable one.
const UnknownSource = "unknown"

// MaxResultBytes is the size of message that the results stream has to take. A
// message is closed at half of it, which leaves room for its last result.
const (
	MaxResultBytes     = 512 << 10
	resultMessageBytes = MaxResultBytes / 2
)

// Results writes the result of each event that was settled or parked.
// The JSON is that of [Result], appended directly because it is on every
// grant's path.
func Results(events []Event, verdicts []Verdict, settledAt time.Time) []ResultMessage {
	at := settledAt.UTC().Format(time.RFC3339Nano)
	var messages []ResultMessage
	for i := range events {
		e, v := &events[i], &verdicts[i]
		if !v.Outcome.Settles() && (v.Outcome != Parked || e.ByOperator) {
			continue
		}
		source := e.SourceName()
		if e.Flaw != "" && CheckName("", source) != nil {
			source = UnknownSource
		}
		n := len(messages) - 1
		for n >= 0 && (messages[n].Outcome != v.Outcome || messages[n].Source != source) {
			n--
		}
		if n < 0 || len(messages[n].Body) > resultMessageBytes {
			room := 256
			if len(messages) == 0 || n >= 0 {
				room = min(208*(len(events)-i), resultMessageBytes+1024)
			}
			n = len(messages)
			messages = append(messages, ResultMessage{Outcome: v.Outcome, Source: source, Body: append(make([]byte, 0, room), `{"results":[`...)})
		}
		m := &messages[n]
		m.Count++
		m.Body = append(appendResult(m.Body, e, v, source, at), ',')
		if v.Outcome.Settles() && v.Outcome != Refused && len(v.Items) > 0 {
			m.ChangedUsers = append(m.ChangedUsers, v.UID)
		}
	}
	for i := range messages {
		m := &messages[i]
		m.Body = append(m.Body[:len(m.Body)-1], "]}"...)
	}
	return messages
}

func appendResult(dst []byte, e *Event, v *Verdict, source, at string) []byte {
	// The id is spelled out at the end of dst, and then moved back as a JSON string.
	start := len(dst)
	dst = append(append(v.Boundary.append(dst), '_'), v.Outcome...)
	if v.Outcome == Parked {
		// A boundary can have many parked events, and each can park for several reasons.
		digest := e.ParkedDigest(v.Reason)
		dst = hex.AppendEncode(append(append(append(dst, '_'), v.Reason...), '_'), digest[:])
	} else if v.Further {
		dst = strconv.AppendInt(append(dst, '_'), int64(v.Revision), 10)
	}
	end := len(dst)
	dst, _ = jsontext.AppendQuote(append(dst, `{"id":`...), dst[start:end]) // ids are UTF-8
	dst = append(dst[:start], dst[end:]...)
	dst = append(append(append(dst, `,"source":"`...), source...), '"')
	dst = appendText(dst, "business_id", e.publicID())
	if !IsPseudonym(v.UID) {
		dst = appendText(dst, "uid", v.UID)
	}
	dst = appendNumber(dst, `,"revision":`, int64(v.Revision))
	if e.Flaw == "" {
		dst = appendText(dst, "refund_id", e.Sent().RefundID)
	}
	dst = append(append(append(dst, `,"outcome":"`...), v.Outcome...), '"')
	dst = appendText(dst, "reason", string(v.Reason))
	dst = appendNumber(dst, `,"item_id":`, v.ItemID)
	dst = appendText(dst, "detail", v.Detail)
	dst = append(append(append(dst, `,"settled_at":"`...), at...), `","items":[`...)
	for i, line := range v.Items {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst = append(dst, '{'); line.ItemID == 0 && line.SKU != "" {
			dst = append(dst, `"item_id":0,`...)
		}
		dst = line.appendFields(dst)
		if v.Outcome.TakesBack() {
			dst = strconv.AppendInt(append(dst, `,"spent":`...), v.Spent[i], 10)
		}
		dst = append(dst, '}')
	}
	return append(appendList(appendList(append(dst, ']'), `,"left_out":`, v.LeftOut), `,"repaid":`, v.Repaid), '}')
}

// appendNumber appends a member, unless it is 0.
func appendNumber(dst []byte, name string, n int64) []byte {
	if n == 0 {
		return dst
	}
	return strconv.AppendInt(append(dst, name...), n, 10)
}

// appendList appends a member that few results have, unless it is empty.
func appendList[T LeftOut | Line](dst []byte, name string, list []T) []byte {
	if len(list) == 0 {
		return dst
	}
	encoded, _ := json.Marshal(list) // numbers and a reason cannot fail
	return append(append(dst, name...), encoded...)
}

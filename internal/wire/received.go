package wire

import (
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/grantworker/grantworker/grants"
)

// ReceivedHeader says when the stream first took each event of a replay's message, in Unix
// microseconds: "1798859045000001 1798859046000000*200" is one event and then 200. That
// time chooses a limit's period, and tells an old refund from a new one.
const ReceivedHeader = "Grant-Received"

// FormatReceived writes a [ReceivedHeader], given one time for each event.
func FormatReceived(times []time.Time) string {
	var words []string
	for len(times) > 0 {
		word, n := strconv.FormatInt(times[0].UnixMicro(), 10), 1
		for n < len(times) && times[n].Equal(times[0]) {
			n++
		}
		if n > 1 {
			word += "*" + strconv.Itoa(n)
		}
		words, times = append(words, word), times[n:]
	}
	return strings.Join(words, " ")
}

// AppendEvents decodes a message that was stored at a time, and gives each event the time
// at which the stream first took it. That is never later than the message's own.
func AppendEvents(events []grants.Event, typ string, data []byte, header nats.Header, storedAt time.Time) []grants.Event {
	start := len(events)
	events = grants.AppendMessage(events, typ, data)
	first := parseReceived(header.Get(ReceivedHeader), len(events)-start)
	for i := range events[start:] {
		if events[start+i].ReceivedAt = storedAt; first != nil && first[i].Before(storedAt) {
			events[start+i].ReceivedAt = first[i]
		}
	}
	return events
}

// parseReceived returns one time for each event, or nil if the header does not give that.
func parseReceived(header string, events int) (times []time.Time) {
	for word := range strings.FieldsSeq(header) {
		number, n := CutRepeats(word)
		micros, err := strconv.ParseInt(number, 10, 64)

		if err != nil || micros < 1 || n < 1 || n > events-len(times) {
			return nil
		}
		for range n {
			times = append(times, time.UnixMicro(micros))
		}
	}
	if len(times) != events {
		return nil
	}
	return times
}

// CutRepeats splits a header's word such as "14*200" into its value and how often that
// repeats. That is 1 for a word with no *, and less than 1 if the count cannot be read.
func CutRepeats(word string) (value string, n int) {
	value, count, repeated := strings.Cut(word, "*")
	if !repeated {
		return value, 1
	}
	n, _ = strconv.Atoi(count)
	return value, n
}

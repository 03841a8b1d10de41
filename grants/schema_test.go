package grants_test

import (
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
)

func compileEventSchema(t *testing.T, fragment string) *jsonschema.Schema {
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema, err := compiler.Compile("../docs/event.schema.json" + fragment)
	require.NoError(t, err)
	return schema
}

func checkAgainst(t *testing.T, schema *jsonschema.Schema, event string) error {
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(event))
	require.NoError(t, err, event)
	return schema.Validate(value)
}

func requireSchemaAgrees(t *testing.T, schema *jsonschema.Schema, typ, event string) (sound bool) {
	t.Helper()
	e, flaw := grants.Parse(typ, []byte(event))
	// An unusable valid_until is no flaw, since a catalog may ignore the field, but a schema should find it.
	if doubt := e.Ambiguity(nil); flaw == nil && strings.Contains(doubt, "valid_until") {
		flaw = errors.New(doubt)
	}
	if err := checkAgainst(t, schema, event); (flaw == nil) != (err == nil) {
		require.Failf(t, "the schema and the decoder disagree", "%s %s\ndecoder: %v\nschema: %v", typ, event, flaw, err)
	}
	return flaw == nil
}

func TestDocumentedEventsAreSound(t *testing.T) {
	page, err := os.ReadFile("../docs/events.md")
	require.NoError(t, err)
	refunds, err := os.ReadFile("../docs/refunds.md")
	require.NoError(t, err)
	events, schema := regexp.MustCompile(`(?m)^\{"type".*$`).FindAllString(string(page)+string(refunds), -1), compileEventSchema(t, "")
	require.GreaterOrEqual(t, len(events), 8)
	for _, event := range events {
		require.True(t, requireSchemaAgrees(t, schema, "", event), event)
	}
}

func TestSchemaRefusesWhatTheDecoderRefuses(t *testing.T) {
	schema := compileEventSchema(t, "")
	for _, event := range []string{
		`[]`, `{}`, `{"uid":1}`, `{"type":null,"uid":1}`, `{"type":"a.b","id":1,"uid":1,"item_id":1}`,
		`{"type":"registration","uid":1,"v":2}`,
		`{"type":"purchase","id":1,"uid":1,"item_id":1}`,
		`{"type":"purchase","order_id":1,"uid":1,"item_id":1,"items":[{"item_id":1}]}`,
		`{"type":"like","message_id":1,"author_uid":1}`,
		`{"type":"refund","order_id":1,"quantity":5}`,
		`{"type":"refund_reversal","order_id":1,"refund_id":"null"}`,
		`{"type":"exchange","id":1,"uid":1,"item_id":1}`,
		`{"type":"purchase","order_id":1,"uid":1,"item_id":1,"valid_until":"soon"}`,
		`{"type":"refund","id":1,"source":"campaign"}`,
	} {
		require.False(t, requireSchemaAgrees(t, schema, "", event), event)
	}
}

// These are the differences that docs/events.md owns up to.
func TestWhatASchemaCannotSay(t *testing.T) {
	schema := compileEventSchema(t, "")
	for _, event := range []string{
		`{"type":"registration","uid":1,"uid":2}`,
		`{"type":"registration","uid":1.0}`,
		`{"type":"registration","uid":"` + strings.Repeat("é", 65) + `"}`,
		`{"type":"refund","source":"checkin","id":1,"order_id":2}`,
	} {
		require.NoError(t, checkAgainst(t, schema, event))
		require.NotEmpty(t, grants.Decode("", []byte(event)).Flaw, event)
	}
}

func fieldSpellings() map[string][]string {
	quoted := func(n int) string { return `"` + strings.Repeat("a", n) + `"` }
	lines := func(n int) string { return "[" + strings.Repeat(`{"item_id":1},`, n-1) + `{"item_id":2}]` }
	ids := []string{`0`, `42`, `-1`, `1.5`, `"042"`, `"a b"`, `" a"`, `"a\u3000"`, `"\u00a0a"`, `"a\u0000"`, `"a\n"`, `"a\u0085b"`, `"玩家"`, `"\ufeffa"`,
		quoted(128), quoted(129), strings.Repeat("9", 128), strings.Repeat("9", 129), quoted(512), quoted(513), strings.Repeat("9", 513),
		`"null"`, `"Nil"`, `"NONE"`, `"NaN"`, `"nancy"`, `"undefined"`, `"[object Object]"`, `"00000000-0000-0000-0000-000000000000"`}
	numbers := []string{`0`, `1`, `-1`, `2.0`, `2.5`, `"0"`, `"2"`, `"02.0"`, `"2.5"`, `"-2"`, `"x"`, `1000000`, `1000001`, `"1000000"`, `"1000001"`,
		`9223372036854775807`, `9223372036854775808`, `"99999999999999999999"`}
	names := []string{`"checkin"`, `"purchase"`, `"like"`, `"refund"`, `"refund_reversal"`, `"exchange"`, `"adjustment"`, `"campaign"`, `"registration"`, `"a.b"`, `"é"`, `2027`, quoted(64), quoted(65)}
	times := []string{`"2027-02-06T00:00:00+08:00"`, `"2027-02-06t00:00:00.123z"`, `"2027-02-06T00:00:00"`, `"2027-02-30T00:00:00Z"`,
		`"2027-02-06"`, `"2016-12-31T23:59:60Z"`, `1801872000`}
	return map[string][]string{
		"v": {`1`, `1.0`, `"1"`, `2`, `0`}, "type": names, "source": names, "campaign": names, "name": ids,
		"id": ids, "order_id": ids, "refund_id": ids, "uid": ids, "message_id": ids, "author_uid": ids, "liker_uid": ids, "sku": ids, "unknown": ids,
		"item_id": numbers, "quantity": numbers, "like_count": numbers, "amount": numbers,
		"items": {lines(1), lines(100), lines(101), `[1]`, `[null]`, `[{}]`, `[{"item_id":0}]`, `[{"item_id":"1","quantity":null,"x":1}]`, `[{"item_id":1,"quantity":0}]`,
			`[{"sku":"a","item_id":""}]`, `[{"sku":""}]`, `[{"sku":{},"item_id":1}]`},
		"deliver_at": times, "valid_until": times,
	}
}

// Sound events of each type have up to three fields changed or removed.
func TestSchemaAndDecoderAgreeOnGeneratedEvents(t *testing.T) {
	random, spellings, whole := rand.New(rand.NewPCG(1, 1)), fieldSpellings(), compileEventSchema(t, "")
	names := slices.Sorted(maps.Keys(spellings))
	for _, base := range []struct{ typ, definition, fields string }{
		{"purchase", "purchase", "order_id uid item_id"}, {"purchase", "purchase", "order_id uid items"}, {"purchase", "purchase", "order_id uid sku"},
		{"registration", "registration", "uid"}, {"campaign", "campaign", "campaign uid item_id"},
		{"like", "like", "message_id author_uid liker_uid"}, {"like", "like", "message_id author_uid like_count"},
		{"refund", "refund", "order_id"}, {"refund", "refund", "source id"}, {"checkin", "declared", "id uid item_id"},
		{"refund", "refund", "order_id refund_id items"}, {"refund", "refund", "order_id refund_id sku"},
		{"refund_reversal", "refund_reversal", "order_id refund_id"},
	} {
		bySubject, sound := compileEventSchema(t, "#/$defs/"+base.definition), 0
		const cases = 1000
		for range cases {
			fields := map[string]string{"type": `"` + base.typ + `"`}
			for name := range strings.FieldsSeq(base.fields) {
				fields[name] = map[bool]string{false: "1", true: spellings["items"][0]}[name == "items"]
			}
			for range 1 + random.IntN(3) {
				name := names[random.IntN(len(names))]
				choices := slices.Concat(spellings[name], []string{"", "null", "true", `""`, "[]", "{}"})
				fields[name] = choices[random.IntN(len(choices))]
			}
			if fields["id"] != "" && fields["order_id"] != "" && fields["source"] != "" {
				fields["id"] = fields["order_id"] // a schema cannot compare them
			}
			if requireSchemaAgrees(t, whole, "", objectOf(fields)) {
				sound++
			}
			delete(fields, "type")
			requireSchemaAgrees(t, bySubject, base.typ, objectOf(fields))
		}
		require.InDelta(t, cases/2, sound, cases/3, "sound and malformed events must both be common")
	}
}

func objectOf(fields map[string]string) string {
	var members []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if fields[name] != "" {
			members = append(members, `"`+name+`":`+fields[name])
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

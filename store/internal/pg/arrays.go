package pg

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgtype/zeronull"
)

// Column picks one field from each row. A batch travels as one array for each
// column, which SQL unnests.
func Column[Row, Field any](rows []Row, field func(Row) Field) []Field {
	values := make([]Field, len(rows))
	for i, row := range rows {
		values[i] = field(row)
	}
	return values
}

// Time sends the zero time as null.
func Time(t time.Time) pgtype.Timestamptz { return pgtype.Timestamptz{Time: t, Valid: !t.IsZero()} }

// Int sends zero as null.
func Int(n int64) pgtype.Int8 { return pgtype.Int8{Int64: n, Valid: n != 0} }

// Text sends the empty string as null.
func Text(s string) pgtype.Text { return pgtype.Text{String: s, Valid: s != ""} }

// OrZero scans null as the zero time.
func OrZero(t *time.Time) *zeronull.Timestamptz { return (*zeronull.Timestamptz)(t) }

const (
	// postgresEpoch is the start of the year 2000, in Unix microseconds.
	postgresEpoch = 946_684_800_000_000
	// nullSize stands in an array for the size of a null.
	nullSize = -1
)

// registerArrays speeds up the encoding of the columns that every batch has.
// pgx would allocate for each element.
//
//nolint:gosec // Signed values are sent as their bits.
func registerArrays(types *pgtype.Map) {
	order := binary.BigEndian
	arrayCodec[string]{
		element: pgtype.TextOID,
		size:    func(s string) int { return len(s) },
		put:     func(buf []byte, s string) []byte { return append(buf, s...) },
	}.register(types, pgtype.TextArrayOID)
	arrayCodec[pgtype.Text]{
		element: pgtype.TextOID,
		size:    func(s pgtype.Text) int { return sizeIf(s.Valid, len(s.String)) },
		put:     func(buf []byte, s pgtype.Text) []byte { return append(buf, s.String...) },
	}.register(types, pgtype.TextArrayOID)
	arrayCodec[int32]{
		element: pgtype.Int4OID,
		size:    func(int32) int { return 4 },
		put:     func(buf []byte, n int32) []byte { return order.AppendUint32(buf, uint32(n)) },
	}.register(types, pgtype.Int4ArrayOID)
	arrayCodec[uint32]{
		element: pgtype.XIDOID,
		size:    func(uint32) int { return 4 },
		put:     order.AppendUint32,
	}.register(types, pgtype.XIDArrayOID)
	arrayCodec[pgtype.TID]{
		element: pgtype.TIDOID,
		size:    func(pgtype.TID) int { return 6 },
		put: func(buf []byte, at pgtype.TID) []byte {
			return order.AppendUint16(order.AppendUint32(buf, at.BlockNumber), at.OffsetNumber)
		},
	}.register(types, pgtype.TIDArrayOID)
	arrayCodec[int64]{
		element: pgtype.Int8OID,
		size:    func(int64) int { return 8 },
		put:     func(buf []byte, n int64) []byte { return order.AppendUint64(buf, uint64(n)) },
	}.register(types, pgtype.Int8ArrayOID)
	arrayCodec[pgtype.Int8]{
		element: pgtype.Int8OID,
		size:    func(n pgtype.Int8) int { return sizeIf(n.Valid, 8) },
		put:     func(buf []byte, n pgtype.Int8) []byte { return order.AppendUint64(buf, uint64(n.Int64)) },
	}.register(types, pgtype.Int8ArrayOID)
	arrayCodec[pgtype.Timestamptz]{
		element: pgtype.TimestamptzOID,
		size:    func(t pgtype.Timestamptz) int { return sizeIf(t.Valid, 8) },
		put: func(buf []byte, t pgtype.Timestamptz) []byte {
			return order.AppendUint64(buf, uint64(t.Time.UnixMicro()-postgresEpoch))
		},
	}.register(types, pgtype.TimestamptzArrayOID)
}

func sizeIf(valid bool, size int) int {
	if !valid {
		return nullSize
	}
	return size
}

// arrayCodec writes a []T in Postgres's binary form, and leaves all else to pgx.
// No time that it is given may be infinite.
type arrayCodec[T any] struct {
	pgtype.Codec
	element uint32
	size    func(T) int
	put     func([]byte, T) []byte
}

func (c arrayCodec[T]) register(types *pgtype.Map, oid uint32) {
	stock, _ := types.TypeForOID(oid) // built in
	c.Codec = stock.Codec
	types.RegisterType(&pgtype.Type{Name: stock.Name, OID: oid, Codec: &c})
}

func (c *arrayCodec[T]) PlanEncode(m *pgtype.Map, oid uint32, format int16, value any) pgtype.EncodePlan {
	if _, ok := value.([]T); ok && format == pgtype.BinaryFormatCode {
		return c
	}
	return c.Codec.PlanEncode(m, oid, format, value)
}

//nolint:gosec // A whole message is limited to 1 GB.
func (c *arrayCodec[T]) Encode(value any, buf []byte) ([]byte, error) {
	values := value.([]T)
	var total int
	var hasNull uint32
	for _, v := range values {
		if size := c.size(v); size == nullSize {
			hasNull = 1
		} else {
			total += size
		}
	}
	// One dimension, whose first index is 1.
	header := [...]uint32{1, hasNull, c.element, uint32(len(values)), 1}
	buf = slices.Grow(buf, total+4*(len(header)+len(values)))
	for _, word := range header {
		buf = binary.BigEndian.AppendUint32(buf, word)
	}
	for _, v := range values {
		size := c.size(v)
		if buf = binary.BigEndian.AppendUint32(buf, uint32(size)); size != nullSize {
			buf = c.put(buf, v)
		}
	}
	return buf, nil
}

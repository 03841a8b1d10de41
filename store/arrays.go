package store

import (
	"encoding/binary"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"
)

// column picks one field from each row. A batch travels as one array for each
// column, which SQL unnests.
func column[Row, Field any](rows []Row, field func(Row) Field) []Field {
	values := make([]Field, len(rows))
	for i, row := range rows {
		values[i] = field(row)
	}
	return values
}

// registerArrays speeds up the encoding of []string, which most columns are.
// pgx allocates for every element, which was a fifth of the worker's time.
func registerArrays(types *pgtype.Map) {
	stock, _ := types.TypeForOID(pgtype.TextArrayOID) // built in
	types.RegisterType(&pgtype.Type{Name: stock.Name, OID: stock.OID, Codec: textArrayCodec{stock.Codec}})
}

type textArrayCodec struct{ pgtype.Codec }

func (c textArrayCodec) PlanEncode(m *pgtype.Map, oid uint32, format int16, value any) pgtype.EncodePlan {
	if _, ok := value.([]string); ok && format == pgtype.BinaryFormatCode {
		return c
	}
	return c.Codec.PlanEncode(m, oid, format, value)
}

// Encode writes Postgres's binary form of a text[].
//
//nolint:gosec // A whole message is limited to 1 GB.
func (textArrayCodec) Encode(value any, buf []byte) ([]byte, error) {
	texts := value.([]string)
	// One dimension, no nulls, the elements' type, their number, the first index.
	header := [...]uint32{1, 0, pgtype.TextOID, uint32(len(texts)), 1}
	size := 4 * (len(header) + len(texts))
	for _, text := range texts {
		size += len(text)
	}
	buf = slices.Grow(buf, size)
	for _, word := range header {
		buf = binary.BigEndian.AppendUint32(buf, word)
	}
	for _, text := range texts {
		buf = append(binary.BigEndian.AppendUint32(buf, uint32(len(text))), text...)
	}
	return buf, nil
}

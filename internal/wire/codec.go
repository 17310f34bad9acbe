// Package wire is the byte protocol between a host and a table.Source. The C
// module speaks it to Go in the same process and to a worker over a socket;
// internal/sqlite/wire.h is its C side, and docs/architecture.md lists the messages.
package wire

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/gpusql/gpusql/schema/table"
)

// ErrGarbled reports bytes that do not follow the protocol.
var ErrGarbled = errors.New("garbled message")

// Encoder builds a message. Numbers are little-endian.
type Encoder []byte

// Byte appends one byte.
func (e *Encoder) Byte(b byte) { *e = append(*e, b) }

// Bool appends 0 or 1.
func (e *Encoder) Bool(b bool) {
	if b {
		e.Byte(1)
	} else {
		e.Byte(0)
	}
}

// Int appends a count or a position, in four bytes.
func (e *Encoder) Int(n int) { *e = binary.LittleEndian.AppendUint32(*e, uint32(n)) }

// Uint64 appends eight bytes.
func (e *Encoder) Uint64(n uint64) { *e = binary.LittleEndian.AppendUint64(*e, n) }

// Text appends a length and that many bytes.
func (e *Encoder) Text(s string) {
	e.Int(len(s))
	*e = append(*e, s...)
}

// Value appends a type and its content.
func (e *Encoder) Value(v table.Value) {
	e.Byte(byte(v.Type()))
	switch v.Type() {
	case table.Integer:
		e.Uint64(uint64(v.Int()))
	case table.Real:
		e.Uint64(math.Float64bits(v.Real()))
	case table.Text, table.Blob:
		e.Text(v.String())
	}
}

// Values appends a count and that many values.
func (e *Encoder) Values(values []table.Value) {
	e.Int(len(values))
	for _, v := range values {
		e.Value(v)
	}
}

// Rows appends a count, then each row's id and values.
func (e *Encoder) Rows(rows []table.Row) {
	e.Int(len(rows))
	for _, row := range rows {
		e.Uint64(uint64(row.ID))
		e.Values(row.Values)
	}
}

// Decoder reads what an Encoder wrote. After a fault it returns zeros, and
// Finish reports it. Decoded text shares the message's memory.
type Decoder struct {
	rest string
	bad  bool
}

// NewDecoder starts reading a message.
func NewDecoder(message string) *Decoder { return &Decoder{rest: message} }

// More reports whether bytes remain.
func (d *Decoder) More() bool { return d.rest != "" }

// Finish returns ErrGarbled unless the message was sound and is used up.
func (d *Decoder) Finish() error {
	if d.bad || d.More() {
		return ErrGarbled
	}
	return nil
}

func (d *Decoder) fail() { d.rest, d.bad = "", true }

func (d *Decoder) take(n int) string {
	if n > len(d.rest) {
		d.fail()
		return ""
	}
	s := d.rest[:n]
	d.rest = d.rest[n:]
	return s
}

func (d *Decoder) number(size int) uint64 {
	var b [8]byte
	copy(b[:], d.take(size))
	return binary.LittleEndian.Uint64(b[:])
}

// Byte reads one byte.
func (d *Decoder) Byte() byte { return byte(d.number(1)) }

// Bool reads 0 or 1.
func (d *Decoder) Bool() bool { return d.Byte() != 0 }

// Int reads a position or a small number.
func (d *Decoder) Int() int { return int(d.number(4)) }

// Uint64 reads eight bytes.
func (d *Decoder) Uint64() uint64 { return d.number(8) }

// Count reads the length of a list whose items take at least itemSize bytes
// each, so that a false one cannot cause a large allocation.
func (d *Decoder) Count(itemSize int) int {
	n := d.Int()
	if n > len(d.rest)/itemSize {
		d.fail()
		return 0
	}
	return n
}

// Text reads a length and that many bytes.
func (d *Decoder) Text() string { return d.take(d.Int()) }

// Value reads a type and its content.
func (d *Decoder) Value() table.Value {
	switch table.Type(d.Byte()) {
	case table.Null:
	case table.Integer:
		return table.IntValue(int64(d.Uint64()))
	case table.Real:
		return table.RealValue(math.Float64frombits(d.Uint64()))
	case table.Text:
		return table.TextValue(d.Text())
	case table.Blob:
		return table.BlobValue(d.Text())
	default:
		d.fail()
	}
	return table.Value{}
}

// Values reads a count and that many values.
func (d *Decoder) Values() []table.Value {
	values := make([]table.Value, d.Count(1))
	for i := range values {
		values[i] = d.Value()
	}
	return values
}

// Rows reads what Encoder.Rows wrote.
func (d *Decoder) Rows() []table.Row {
	rows := make([]table.Row, d.Count(12))
	for i := range rows {
		rows[i] = table.Row{ID: int64(d.Uint64()), Values: d.Values()}
	}
	return rows
}

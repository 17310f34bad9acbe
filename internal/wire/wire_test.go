package wire_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/gpusql/gpusql/internal/wire"
	"github.com/gpusql/gpusql/schema"
	"github.com/gpusql/gpusql/schema/table"
)

// FuzzMessages holds that a message is refused or means one thing, and that no
// request can crash a source.
func FuzzMessages(f *testing.F) {
	source, err := schema.Demo("h100")
	if err != nil {
		f.Fatal(err)
	}
	values := []table.Value{
		table.IntValue(0), table.TextValue("WarpSize"), {}, table.RealValue(0.5), table.BlobValue("\x00"),
	}
	for _, t := range source.Schema().Tables {
		f.Add(wire.Request{Kind: wire.KindScan, Reading: 1,
			Scan: table.Request{Table: t.Name, Columns: table.AllColumns}}.Encode())
	}
	for _, function := range source.Schema().Functions {
		f.Add(wire.Request{Kind: wire.KindCall, Function: function.Name, Args: values[:len(function.Arguments)]}.Encode())
	}
	f.Add(wire.Request{Kind: wire.KindScan,
		Scan: table.Request{Table: "gpu_occupancy", Columns: 15, Equal: []table.Constraint{
			{Column: 4, Value: values[0]}, {Column: 5, Value: table.IntValue(256)}, {Column: 6, Value: table.TextValue("64")},
		}}}.Encode())
	f.Add(wire.Reply{Kind: wire.KindRows, Rows: []table.Row{{ID: -1, Values: values}}}.Encode())
	f.Add(wire.Failure(&table.DriverError{Err: errors.New("lost")}).Encode())
	f.Add(wire.Hello{Build: "b"}.Encode(table.Schema{}))
	f.Fuzz(func(t *testing.T, message []byte) {
		_, _ = wire.DecodeHello(string(message))
		if reply, err := wire.DecodeReply(string(message)); err == nil {
			if again, err := wire.DecodeReply(string(reply.Encode())); err != nil ||
				!bytes.Equal(again.Encode(), reply.Encode()) {
				t.Errorf("%+v came back as %+v, %v", reply, again, err)
			}
		}
		if request, err := wire.DecodeRequest(string(message)); err == nil {
			if _, err := wire.DecodeReply(string(wire.NewSession(source).Answer(t.Context(), request).Encode())); err != nil {
				t.Errorf("the answer to %+v: %v", request, err)
			}
		}
	})
}

func TestFrames(t *testing.T) {
	var stream bytes.Buffer
	if err := wire.WriteFrame(&stream, make([]byte, wire.MaxMessage+1)); !errors.Is(err, wire.ErrTooLarge) ||
		stream.Len() > 0 {
		t.Error(err)
	}
	for _, bad := range []string{"\xff\xff\xff\xff", "\x05\x00\x00\x00ab", "\x01"} {
		if _, err := wire.ReadFrame(strings.NewReader(bad)); err == nil {
			t.Errorf("%q was read", bad)
		}
	}
}

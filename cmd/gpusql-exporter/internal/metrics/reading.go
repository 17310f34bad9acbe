package metrics

import (
	"context"
	"errors"

	"github.com/gpusql/gpusql/schema/table"
)

var errSecret = errors.New("command lines may hold secrets, so the exporter does not read them")

// sharedReading is a source whose statements all get the reading of the scrape
// under way. Outside a scrape its tables are empty.
type sharedReading struct {
	table.Source
	current table.Reading
}

func (s *sharedReading) begin() (end func()) {
	s.current = s.Source.Read()
	return func() {
		s.current.Close()
		s.current = nil
	}
}

func (s *sharedReading) Read() table.Reading { return s }

func (s *sharedReading) Scan(ctx context.Context, request table.Request) ([]table.Row, error) {
	if t, _ := s.Schema().Table(request.Table); request.Columns&t.With(table.Secret) != 0 {
		return nil, errSecret
	}
	if s.current == nil {
		return nil, nil
	}
	return s.current.Scan(ctx, request)
}

func (s *sharedReading) Call(ctx context.Context, function string, args []table.Value) (table.Value, error) {
	if s.current == nil {
		return table.Value{}, nil
	}
	return s.current.Call(ctx, function, args)
}

func (*sharedReading) Close() {}

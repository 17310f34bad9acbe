// Package scope adds to the context of a source's scans. SQLite passes none of its
// own, so this is how a host tells the source behind its tables anything.
package scope

import (
	"context"

	"github.com/gpusql/gpusql/schema/table"
)

// Source returns a source whose scans and calls get the context that adjust makes.
func Source(source table.Source, adjust func(context.Context) context.Context) table.Source {
	return scoped{source, adjust}
}

type scoped struct {
	table.Source
	adjust func(context.Context) context.Context
}

func (s scoped) Read() table.Reading { return reading{s.Source.Read(), s.adjust} }

type reading struct {
	table.Reading
	adjust func(context.Context) context.Context
}

func (r reading) Scan(ctx context.Context, request table.Request) ([]table.Row, error) {
	return r.Reading.Scan(r.adjust(ctx), request)
}

func (r reading) Call(ctx context.Context, function string, args []table.Value) (table.Value, error) {
	return r.Reading.Call(r.adjust(ctx), function, args)
}

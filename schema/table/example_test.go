package table_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"

	"github.com/gpusql/gpusql/schema/table"
	"github.com/gpusql/gpusql/vtab"
)

// squares is a source with one table-valued function. It has no state, so it is its own reading.
type squares struct{}

func (squares) Schema() table.Schema {
	return table.Schema{Tables: []table.Table{{Name: "squares", Columns: []table.Column{
		{Name: "square", Type: table.Integer},
		{Name: "up_to", Type: table.Integer, Traits: table.Argument},
	}}}}
}

func (s squares) Read() table.Reading { return s }

func (squares) Scan(_ context.Context, request table.Request) (rows []table.Row, err error) {
	if len(request.Equal) == 0 {
		return nil, errors.New("squares needs an argument")
	}
	upTo := request.Equal[0].Value.Int()
	for n := int64(1); n <= upTo; n++ {
		rows = append(rows, table.Row{ID: upTo<<32 | n, Values: []table.Value{table.IntValue(n * n), {}}})
	}
	return rows, nil
}

func (squares) Call(context.Context, string, []table.Value) (table.Value, error) {
	return table.Value{}, errors.ErrUnsupported // it declares no function
}

func (squares) Close() {}

// A source of your own works on both drivers.
func Example() {
	db := sql.OpenDB(vtab.NewConnector(squares{}, ":memory:"))
	defer db.Close()
	var sum, upTo int
	if err := db.QueryRow("SELECT sum(square), up_to FROM squares(3)").Scan(&sum, &upTo); err != nil {
		log.Fatal(err)
	}
	fmt.Println(sum, upTo)
	// Output: 14 3
}

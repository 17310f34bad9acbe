package vtab_test

import (
	"database/sql"
	"fmt"
	"log"

	"github.com/gpusql/gpusql/schema"
	"github.com/gpusql/gpusql/vtab"
)

func ExampleNewConnector() {
	source, err := schema.Demo("h100") // on a GPU machine: schema.Live()
	if err != nil {
		log.Fatal(err)
	}
	db := sql.OpenDB(vtab.NewConnector(source, ":memory:"))
	defer db.Close()

	var name, memory string
	if err := db.QueryRow("SELECT name, format_bytes(total_memory_bytes) FROM devices WHERE ordinal = ?", 0).Scan(&name,
		&memory); err != nil {
		log.Fatal(err)
	}
	fmt.Println(name, memory)
	// Output: NVIDIA H100 80GB HBM3 79.2 GiB
}

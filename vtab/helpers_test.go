package vtab_test

import (
	"context"
	"database/sql"
	"testing"

	"github.com/gpusql/gpusql/internal/testenv"
	"github.com/gpusql/gpusql/schema"
	"github.com/gpusql/gpusql/vtab"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// connect returns one connection to the machine being played.
func connect(t *testing.T) *sql.Conn {
	db := sql.OpenDB(vtab.NewConnector(schema.Live(), ":memory:"))
	conn, err := db.Conn(context.Background())
	testenv.Must(t, err)
	t.Cleanup(func() { _, _ = conn.Close(), db.Close() })
	return conn
}

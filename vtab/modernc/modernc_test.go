package modernc_test

import (
	"database/sql"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpusql/gpusql/internal/testenv"
	"github.com/gpusql/gpusql/schema"
	"github.com/gpusql/gpusql/schema/table"
	"github.com/gpusql/gpusql/vtab/modernc"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func open(t *testing.T, source table.Source, dsn string) *sql.DB {
	db := sql.OpenDB(modernc.NewConnector(source, dsn))
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func TestGeneratedQueriesMatchPlainCopies(t *testing.T) {
	source, err := schema.Demo("mig")
	testenv.Must(t, err)
	db := open(t, source, ":memory:")
	db.SetMaxOpenConns(1)
	testenv.SameAsCopies(t, func(query string) ([]string, error) { return testenv.Try(db, query) })
}

func TestReadOnlyConnectionsInAPool(t *testing.T) {
	source, err := schema.Demo("h200")
	testenv.Must(t, err)
	path := filepath.Join(t.TempDir(), "user.db")
	testenv.Query(t, open(t, source, path), "CREATE TABLE devices AS SELECT 'mine' AS name")
	before := testenv.Read(t, path)
	for _, options := range []string{"mode=ro", "_pragma=query_only(1)"} {
		db := open(t, source, "file:"+path+"?"+options)
		db.SetMaxIdleConns(0) // a new connection for each query
		for range 3 {
			if got := testenv.Query(t, db,
				"SELECT a.name, b.name FROM devices a, gpusql_devices b"); got != "'mine'|'NVIDIA H200'" {
				t.Errorf("%s: %s", options, got)
			}
		}
		if _, err := db.Exec("DELETE FROM devices"); err == nil {
			t.Errorf("%s allowed a write", options)
		}
	}
	if testenv.Read(t, path) != before {
		t.Error("the file changed")
	}
}

func TestNeitherDriverLinksTheOther(t *testing.T) {
	for packages, other := range map[string]string{
		"./vtab/modernc ./schema": "mattn/go-sqlite3", "./vtab ./schema ./cmd/gpusql": "modernc.org",
	} {
		if strings.Contains(testenv.Go(t, append([]string{"list", "-deps"}, strings.Fields(packages)...)...), other) {
			t.Errorf("%s links %s", packages, other)
		}
	}
}

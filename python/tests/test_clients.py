"""The extension in the programs that people open their databases with."""

import asyncio
import contextlib
import sqlite3
import types

import gpusql
import pytest


@pytest.fixture
def database(tmp_path, need):
    need("sqlite3")
    path = tmp_path / "runs.db"
    with contextlib.closing(sqlite3.connect(path)) as connection:
        gpusql.load(connection)
        connection.execute("CREATE VIRTUAL TABLE cards USING gpusql(gpus)")
        with pytest.raises(sqlite3.OperationalError, match="not authorized"):
            connection.execute("SELECT load_extension('anything')")
    return path


def test_a_python_without_extensions_is_told_so():
    with pytest.raises(gpusql.Error, match="built without"):
        gpusql.load(types.SimpleNamespace(set_authorizer=None))


def test_datasette_lists_and_serves_a_named_table(database, need):
    site = need("datasette.app").Datasette([str(database)], sqlite_extensions=[gpusql.loadable_path()])

    async def get(path):
        return (await site.client.get(path)).json()

    assert [table["name"] for table in asyncio.run(get("/runs.json"))["tables"]] == ["cards"]
    rows = asyncio.run(get("/runs/cards.json?_shape=array&gpu_index__gt=5"))
    assert [(row["gpu_index"], row["status"]) for row in rows] == [(6, "ok"), (7, "ok")]


def test_sqlite_utils_reads_its_rows(database, need):
    db = need("sqlite_utils").Database(database)
    gpusql.load(db.conn)
    assert db.table_names() == ["cards"]
    assert [row["gpu_index"] for row in db["cards"].rows] == list(range(8))
    db.close()


def test_sqlalchemy_has_its_own_devices_and_pandas_reads_both(database, need):
    sa, pandas = need("sqlalchemy"), need("pandas")
    engine = sa.create_engine(f"sqlite:///{database}")
    sa.event.listen(engine, "connect", lambda connection, _: gpusql.load(connection, prefixed=True))
    devices = sa.Table("devices", sa.MetaData(), sa.Column("owner", sa.Text), sa.Column("uuid", sa.Text))
    devices.metadata.create_all(engine)
    with engine.begin() as connection:
        connection.execute(sa.text("INSERT INTO devices SELECT 'lab', uuid FROM gpusql_devices"))
    assert pandas.read_sql_table("devices", engine)["owner"].tolist() == ["lab"] * 8
    assert pandas.read_sql_table("cards", engine)["power_limit_watts"].tolist() == [700.0] * 8
    engine.dispose()


def test_loading_again_does_no_harm(need):
    db = need("sqlite3").connect(":memory:")
    for prefixed in (True, True, False, False):
        gpusql.load(db, prefixed)
    assert db.execute("SELECT count(*) FROM gpus").fetchall() == [(8,)]
    with pytest.raises(TypeError, match="not str"):
        gpusql.load("runs.db")

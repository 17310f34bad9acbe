from __future__ import annotations

import os
from typing import TYPE_CHECKING

from ._errors import Error
from ._helper import FOLDER

if TYPE_CHECKING:  # some Pythons are built without it
    import sqlite3


def loadable_path() -> str:
    """Return the path of the SQLite extension, for sqlite3's .load or Datasette's --load-extension."""
    return os.path.join(FOLDER, "libgpusql.so")


def load(connection: sqlite3.Connection, prefixed: bool = False) -> None:
    """Add gpusql's tables and functions to a connection, and leave the loading of extensions turned off.

    With prefixed, only the gpusql_NAME forms are added, so that no name of ours gets in the way of one of yours.
    """
    if not hasattr(connection, "set_authorizer"):
        raise TypeError(f"load takes a connection of sqlite3, not {type(connection).__name__}")
    if not hasattr(connection, "enable_load_extension"):
        raise Error(
            "this Python was built without SQLite's loadable extensions, as pyenv's is by default. "
            "gpusql.query works on it; for gpusql.load, use your distribution's Python or conda's"
        )
    connection.enable_load_extension(True)
    try:
        if not prefixed:
            connection.load_extension(loadable_path())
        elif not connection.execute("SELECT 1 FROM pragma_module_list WHERE name = 'gpusql_gpus'").fetchall():
            # The method takes an entry point only from Python 3.12 on, and the function cannot load a second time.
            connection.execute("SELECT load_extension(?, 'sqlite3_gpusql_prefixed_init')", (loadable_path(),)).close()
    finally:
        connection.enable_load_extension(False)

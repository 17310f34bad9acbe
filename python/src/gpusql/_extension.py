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
    if not hasattr(connection, "enable_load_extension"):
        raise Error(
            "this Python was built without SQLite's loadable extensions, as pyenv's is by default. "
            "gpusql.query works on it; for gpusql.load, use your distribution's Python or conda's"
        )
    entry_point = "sqlite3_gpusql_prefixed_init" if prefixed else "sqlite3_gpusql_init"
    connection.enable_load_extension(True)
    try:
        # The method of this name takes an entry point only from Python 3.12 on.
        connection.execute("SELECT load_extension(?, ?)", (loadable_path(), entry_point)).close()
    finally:
        connection.enable_load_extension(False)

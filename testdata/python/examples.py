"""Runs those examples of a page that need nothing but the installed package, and what this Python can do."""

import re
import sqlite3
import sys
from pathlib import Path

import gpusql

ran = 0
for example in re.findall(r"```python\n(.*?)```", Path(sys.argv[1]).read_text(), re.S):
    if not re.search(r"import (pandas|sqlalchemy|torch)", example):
        try:
            exec(example, {})
            ran += 1
        except gpusql.Error as error:
            assert not hasattr(sqlite3.Connection, "enable_load_extension") and "built without" in str(error), error
            print("as it should:", error)
assert ran > 0

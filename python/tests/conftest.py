"""`go test ./tests/python` runs these, with the package built and the fake driver playing eight GPUs."""

import importlib
import os
import sqlite3
from pathlib import Path

import pytest


def missing(what):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is missing")


@pytest.fixture
def need():
    """Imports an outside module, on a Python that can load the extension."""

    def import_module(name):
        if not hasattr(sqlite3.Connection, "enable_load_extension"):
            missing("a Python that loads SQLite extensions")
        try:
            return importlib.import_module(name)
        except ImportError:
            missing(name)

    return import_module


@pytest.fixture
def rule():
    """Adds a rule to the fake machine until the test ends."""
    machine = Path(os.environ["FAKE_GPU_MACHINE"])
    before = machine.read_text()
    yield lambda line: machine.write_text(machine.read_text() + line + "\n")
    machine.write_text(before)


@pytest.fixture
def running():
    """Returns a function that lists the gpusql processes that were started with this fake machine."""
    mark = b"FAKE_GPU_MACHINE=" + os.environb[b"FAKE_GPU_MACHINE"] + b"\0"

    def pids():
        found = set()
        for folder in Path("/proc").glob("[0-9]*"):
            try:
                if (folder / "exe").readlink().name == "gpusql" and mark in (folder / "environ").read_bytes():
                    found.add(int(folder.name))
            except OSError:
                pass
        return found

    return pids

"""What the scripts here share. The extension's path is their first argument."""
import glob
import os
import sqlite3
import sys
from contextlib import suppress


def connect(path=":memory:", **options):
    db = sqlite3.connect(path, isolation_level=None, **options)
    db.enable_load_extension(True)
    db.load_extension(sys.argv[1])
    return db


def one(db, sql):
    return db.execute(sql).fetchall()[0][0]


def resident_kib(pid="self"):
    with open(f"/proc/{pid}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmRSS"))


def descriptors(pid="self"):
    return len(os.listdir(f"/proc/{pid}/fd"))


def open_files(pid):
    """What a running process has open. A file that it closes meanwhile is left out."""
    found = []
    for fd in os.listdir(f"/proc/{pid}/fd"):
        with suppress(FileNotFoundError):
            found.append(os.readlink(f"/proc/{pid}/fd/{fd}"))
    return found


def workers():
    """The running workers that were started with this process's fake machine."""
    mark, found = b"FAKE_GPU_MACHINE=" + os.environb[b"FAKE_GPU_MACHINE"] + b"\0", []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{pid}/cmdline", "rb") as command, open(f"/proc/{pid}/environ", "rb") as environment:
                if command.read().endswith(b"\0worker\0") and mark in environment.read():
                    found.append(int(pid))
        except OSError:
            pass
    return found


def thread_states(pid):
    """The letters that ps would show for a process's threads."""
    found = set()
    for stat in glob.glob(f"/proc/{pid}/task/*/stat"):
        with suppress(OSError), open(stat) as file:
            found.add(file.read().rpartition(")")[2].split()[0])
    return found


def fails(db, sql):
    try:
        db.execute(sql).fetchall()
    except sqlite3.Error as error:
        return str(error)
    raise AssertionError(f"no error from {sql}")

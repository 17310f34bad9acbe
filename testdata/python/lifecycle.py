"""The extension's worker, as its host meets it. The second argument names the case."""
import gc
import multiprocessing
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from host import connect, descriptors, fails, one, open_files, resident_kib, thread_states, workers

COUNT = "SELECT count(*) FROM devices"


def until(holds):
    deadline = time.monotonic() + 30
    while not holds():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def halt_worker(how):
    """Stops or kills the worker. Its threads run on for a moment after kill returns, and may yet answer."""
    until(lambda: len(workers()) == 1)
    (worker,) = workers()
    os.kill(worker, how)
    until(lambda: thread_states(worker) <= {"T", "Z"})


def await_call(name):
    log = Path(os.environ["FAKE_GPU_LOG"])
    until(lambda: log.exists() and name in log.read_text())


def add_rule(rule):
    with open(os.environ["FAKE_GPU_MACHINE"], "a") as machine:
        machine.write(rule + "\n")


def childless():
    try:
        os.waitpid(-1, os.WNOHANG | 0x40000000)  # __WALL: of any kind
    except ChildProcessError:
        return True
    return False


def cycles():
    def cycle(times):
        for _ in range(times):
            db = connect()
            assert one(db, "SELECT count(*) FROM gpu_catalog") > 100
            db.close()
        gc.collect()
        return resident_kib(), descriptors()

    signals = []
    signal.signal(signal.SIGCHLD, lambda *_: signals.append(1))
    (memory, files), (later_memory, later_files) = cycle(50), cycle(1000)
    assert later_memory - memory < 512 and later_files == files, (memory, later_memory, files, later_files)
    assert childless() and not signals
    until(lambda: not workers())


def threads():
    shared = connect(check_same_thread=False, cached_statements=0)

    def work(_):
        own = connect()
        return {one(db, COUNT) for db in (own, shared) for _ in range(25)}

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(work, range(16))) == [{8}] * 16


def count_in_child(_):
    return one(connect(), COUNT)


def processes():
    db = connect()
    assert one(db, COUNT) == 8
    for method in "fork", "spawn":
        with multiprocessing.get_context(method).Pool(3) as pool:
            assert pool.map(count_in_child, range(6)) == [8] * 6
    assert one(db, COUNT) == 8


def restarts():
    db = connect()
    assert one(db, COUNT) == 8
    os.environ["CUDA_VISIBLE_DEVICES"] = "3,1"
    assert one(db, "SELECT group_concat(substr(uuid, 5, 2)) FROM devices") == "a3,a1"
    halt_worker(signal.SIGKILL)
    began = time.monotonic()
    assert one(db, COUNT) == 2
    until(lambda: not workers())
    assert time.monotonic() - began > 9
    assert one(db, COUNT) == 2


def faults():
    os.environ["GPUSQL_DRIVER_TIMEOUT"] = "1s"
    db = connect()
    for answer, message in ("hang", "did not answer within"), ("crash", "worker died"), ("!999", "error 999"):
        add_rule("cuDeviceGetName * = " + answer)
        assert message in fails(db, "SELECT name FROM devices")
        add_rule("cuDeviceGetName * = well")
        assert one(db, "SELECT name FROM devices") == "well"
    halt_worker(signal.SIGSTOP)
    assert "within the deadline" in fails(db, COUNT)
    until(lambda: not workers())
    assert one(db, COUNT) == 8


def interrupt():
    db, sent = connect(), []
    add_rule("cuDeviceGetName * = hang")

    def interrupt_the_call():
        await_call("cuDeviceGetName")
        sent.append(time.monotonic())
        db.interrupt()

    threading.Thread(target=interrupt_the_call).start()
    assert fails(db, "SELECT name FROM devices") == "interrupted"
    print(f"interrupted after {(time.monotonic() - sent[0]) * 1000:.0f} ms")
    assert one(db, COUNT) == 8
    until(lambda: len(workers()) == 1)


def half_read():
    add_rule("nvmlDeviceGetTemperature * = {n}")
    db, query = connect(), "SELECT temperature_celsius FROM gpu_metrics"
    left = db.execute(query)
    assert len({left.fetchone()[0], one(db, query), one(db, query)}) == 3
    assert len(left.fetchall()) == 7


def host_dies():
    read, write = os.pipe()
    script = "import host, os; db = host.connect(); host.one(db, 'SELECT name FROM devices')"
    add_rule("cuDeviceGetName * = hang")
    command = [sys.executable, "-B", "-c", script, sys.argv[1]]
    host = subprocess.Popen(command, cwd=os.path.dirname(__file__), pass_fds=[write])
    await_call("cuDeviceGetName")
    held = open_files(workers()[0])
    assert held and os.readlink(f"/proc/self/fd/{read}") not in held
    host.kill()
    began = time.monotonic()
    until(lambda: not workers())
    assert time.monotonic() - began < 9


def stored_views():
    db = connect()
    db.executescript("CREATE VIEW cards AS SELECT name, gpu_attribute(ordinal, 10) FROM devices; CREATE VIEW spy AS SELECT command FROM gpu_processes")
    assert "unsafe use" in fails(db, "SELECT * FROM spy")
    db.execute("PRAGMA trusted_schema = 0")
    assert one(db, "SELECT count(*) FROM cards") == 8
    db.load_extension(sys.argv[1])
    assert one(db, COUNT) == 8


def soak():
    db, queries = connect(), int(sys.argv[3])
    statements = ["SELECT * FROM gpu_metrics WHERE gpu_index = 0", "SELECT name FROM devices", "SELECT gpu_attribute(0, 'nope')", "SELECT format_bytes(1)"]

    def run(times):
        for i in range(times):
            try:
                db.execute(statements[i % 4]).fetchall()
            except sqlite3.OperationalError as error:
                assert "nope" in str(error)
        (worker,) = workers()
        return resident_kib(), resident_kib(worker), descriptors(), descriptors(worker)

    before, after = run(queries // 5), run(queries)
    print(f"host KiB, worker KiB, host and worker descriptors: {before} then {after}")
    assert after[0] - before[0] < 512 and after[1] - before[1] < 8192 and after[2:] == before[2:]


if __name__ == "__main__":
    globals()[sys.argv[2]]()
    print("ok")

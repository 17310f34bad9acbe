"""Prints the median seconds of one query through the loaded extension."""
import statistics
import time

from host import connect

db, times = connect(), []
for _ in range(5000):
    began = time.perf_counter()
    rows = db.execute("SELECT used_memory_bytes, temperature_celsius, power_watts FROM gpu_metrics").fetchall()
    times.append(time.perf_counter() - began)
assert None not in rows[0]
print(statistics.median(times))

"""Uses the installed package beside PyTorch on a real GPU, and prints what it found as JSON."""

import json
import os
import statistics
import subprocess
import sys
import time

LIVE = "SELECT utilization_percent, used_memory_bytes, temperature_celsius, power_watts FROM gpu_metrics"


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def fresh(code):
    """The time that code takes in a new interpreter, without that interpreter's own start."""
    timed = f"import time; began = time.perf_counter(); {code}; print(time.perf_counter() - began)"
    return float(subprocess.check_output([sys.executable, "-c", timed]))


def children():
    with open(f"/proc/self/task/{os.getpid()}/children") as listed:
        return set(listed.read().split())


def main():
    import gpusql
    import loads
    import torch

    found = {
        "first_query": statistics.median(fresh(f"import gpusql; gpusql.query({LIVE!r})") for _ in range(3)),
        "torch": fresh("import torch; torch.cuda.get_device_properties(0)"),
    }
    step, work = loads.training()
    loads.run(step, 1)
    with gpusql.measure() as m:
        began = time.perf_counter()
        batches = iter(torch.utils.data.DataLoader(range(64), 8, num_workers=2, multiprocessing_context="fork"))
        running = time.perf_counter()
        steps = loads.run(step, 4) * (time.perf_counter() - running)
        found["loaded"] = sum(int(batch.sum()) for batch in batches)
        found["own_tflops"] = steps * work / 1e12 / (time.perf_counter() - began)
    before = children()
    try:
        with gpusql.measure():
            raise ZeroDivisionError
    except ZeroDivisionError:
        found["left_behind"] = len(children() - before)
    [spec] = gpusql.query("SELECT bf16_tflops FROM gpus JOIN gpu_specs USING (name) LIMIT 1")
    found["measured_tflops"] = m.gpus[0]["tensor_peak_percent"] / 100 * spec["bf16_tflops"]
    found["repeated_query"] = statistics.median(seconds(lambda: gpusql.query(LIVE)) for _ in range(21))
    found["words"] = str(m)
    print(json.dumps(found))


main()

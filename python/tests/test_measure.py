import multiprocessing
import os
import time

import gpusql
import pytest


def test_a_block_that_forks_is_measured(rule):
    rule(f"nvmlDeviceGetComputeRunningProcesses 0 = {os.getpid()}:1000")
    with gpusql.measure() as m, multiprocessing.get_context("fork").Pool(2) as pool:
        with pytest.raises(gpusql.Error, match="not ended"):
            _ = m.gpus
        pool.map(time.sleep, [0.3, 0.3])
    [gpu] = m.gpus
    assert gpu.keys() == gpusql.GPUSummary.__annotations__.keys()
    assert (gpu["gpu_index"], gpu["peak_memory_bytes"], gpu["tensor_peak_percent"]) == (0, 1000, 61.2)
    assert gpu["seconds"] >= 0.3 and gpu["limited_by"] == "tensor" and gpu["shared"] is False
    assert "61.2% of the tensor peak" in str(m)


def test_an_exception_leaves_no_process_behind(running):
    before = running()
    with pytest.raises(ZeroDivisionError), gpusql.measure():
        assert len(running() - before) == 2
        raise ZeroDivisionError
    assert running() - before == set()


def test_the_block_runs_though_the_driver_fails(rule):
    rule("nvmlInit_v2 = !9")
    with gpusql.measure() as m:
        ran = True
    with pytest.raises(gpusql.DriverError, match="modprobe"):
        _ = m.gpus
    assert ran and "driver not loaded" in str(m)


def test_another_gpu_that_hangs_costs_only_a_warning(rule, monkeypatch):
    monkeypatch.setenv("GPUSQL_DRIVER_TIMEOUT", "3")
    rule(f"nvmlDeviceGetComputeRunningProcesses 0 = {os.getpid()}:1000")
    rule("nvmlDeviceGetPowerUsage 3 = hang")
    with gpusql.measure() as m:
        time.sleep(1.5)
    with pytest.warns(gpusql.UnreadWarning, match="GPU 3"):
        [gpu] = m.gpus
    assert gpu["tensor_peak_percent"] == 61.2


def test_work_that_may_be_anothers_gives_a_warning():
    with gpusql.measure() as m:
        time.sleep(0.5)
    with pytest.warns(gpusql.UnreadWarning, match="hides by whom"):
        assert m.gpus[0]["shared"] is None

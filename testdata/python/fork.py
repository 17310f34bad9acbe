"""After a query, the host has no driver loaded, and a forked child can use CUDA and query too."""
import ctypes
import os

from host import connect, one

db = connect()
name = one(db, "SELECT name FROM devices")
with open("/proc/self/maps") as maps:
    assert not [line for line in maps if "libcuda" in line or "libnvidia" in line]

child = os.fork()
if child == 0:
    cuda, device, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_void_p()
    assert cuda.cuInit(0) == 0
    assert cuda.cuDeviceGet(ctypes.byref(device), 0) == 0
    assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), device) == 0
    assert cuda.cuCtxPushCurrent_v2(context) == 0
    assert cuda.cuCtxSynchronize() == 0
    assert one(db, "SELECT name FROM devices") == name
    assert one(connect(), "SELECT name FROM devices") == name
    db.close()
    os._exit(0)

assert os.wait() == (child, 0)
assert one(db, "SELECT name FROM devices") == name
try:
    os.wait()
    raise AssertionError("the host has another child")
except ChildProcessError:
    print("ok")

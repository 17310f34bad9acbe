from __future__ import annotations

import os
import warnings
from typing import Any, TypedDict

from ._errors import Error, UnreadWarning
from ._helper import Helper, error_of


class GPUSummary(TypedDict):
    """What a block did on one GPU, as `gpusql exec --summary` writes it. What is not known is None."""

    gpu_index: int
    gpu_uuid: str
    seconds: float
    energy_joules: float | None
    peak_memory_bytes: int | None
    busy_percent: float | None
    sm_active_percent: float | None
    tensor_peak_percent: float | None
    throttled_seconds: float | None
    limited_by: str | None
    shared: bool | None


class Measurement:
    """What `measure` returns. Once its block has ended, `gpus` has the figures, and `str()` gives them in words."""

    def __init__(self) -> None:
        self._helper: Helper | None = None
        self._report: dict[str, Any] = {"code": 1, "error": "the block has not ended yet"}

    def __enter__(self) -> Measurement:
        if self._helper:
            raise Error("this measurement is under way already")
        self._exchange(last=False)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._helper and self._helper.ours:
            self._exchange(last=True)

    def _exchange(self, last: bool) -> None:
        try:
            self._helper = self._helper or Helper("measure", str(os.getpid()))
            reply = self._helper.ask(None)
            if not last and not reply["code"]:
                return
            self._report = reply
        except Error as error:  # the block runs on, and gpus tells of it
            self._report = {"code": 1, "error": str(error)}
        except BaseException:
            self._close(0)
            raise
        self._close(2)

    def _close(self, patience: float) -> None:
        if self._helper:
            self._helper.close(patience)
        self._helper = None

    @property
    def gpus(self) -> list[GPUSummary]:
        """The GPUs that this process and its descendants used. It raises if they could not be measured."""
        if self._report["code"]:
            raise error_of(self._report)
        for warning in self._report["warnings"] or []:
            warnings.warn(warning, UnreadWarning, stacklevel=2)
        gpus: list[GPUSummary] = self._report["gpus"]
        return gpus

    def __str__(self) -> str:
        return "\n".join(self._report.get("lines") or [self._report["error"]])


def measure() -> Measurement:
    """Measure a block of code as `gpusql exec` measures a command. If measuring fails, the block still runs.

    >>> with gpusql.measure() as m:
    ...     train()
    ...     torch.cuda.synchronize()
    >>> m.gpus[0]["tensor_peak_percent"]
    """
    return Measurement()

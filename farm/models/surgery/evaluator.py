"""Runs models on the host in a child process, since they may crash or hang here too."""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from onnx import ModelProto

_CHILD = Path(__file__).with_name("evaluator_child.py")
_POLL_PERIOD = 0.2


class Evaluator:
    """Uses onnxruntime if it is installed, and onnx's reference evaluator where that fails."""

    def __init__(self, stop: threading.Event, timeout: float = 120.0) -> None:
        self._stop = stop
        self._timeout = timeout
        self._engines = ["onnxruntime", "reference"] if find_spec("onnxruntime") else ["reference"]
        self._child: subprocess.Popen[bytes] | None = None
        self._talker = ThreadPoolExecutor(1)

    def run(self, model: ModelProto, feeds: Mapping[str, object]) -> list[Any] | None:
        """The outputs, or None if they cannot be had."""
        content = model.SerializeToString()
        for engine in self._engines:
            if not self._stop.is_set() and (outputs := self._ask((engine, content, feeds))):
                return outputs
        return None

    def close(self) -> None:
        self._end_child()
        self._talker.shutdown()

    def _ask(self, request: object) -> list[Any] | None:
        self._child = self._child or subprocess.Popen(
            [sys.executable, "-P", _CHILD],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "ORT_DISABLE_TELEMETRY": "1"},
        )
        answer = self._talker.submit(_exchange, self._child, request)
        deadline = time.monotonic() + self._timeout
        while not wait([answer], _POLL_PERIOD).done:
            if self._stop.is_set() or time.monotonic() > deadline:
                self._child.kill()
        try:
            return answer.result()
        except (EOFError, OSError, pickle.UnpicklingError):
            self._end_child()
            return None

    def _end_child(self) -> None:
        child, self._child = self._child, None
        if child:
            with contextlib.suppress(OSError), child:
                child.kill()


def _exchange(child: subprocess.Popen[bytes], request: object) -> list[Any] | None:
    assert child.stdin and child.stdout
    pickle.dump(request, child.stdin)
    child.stdin.flush()
    outputs: list[Any] | None = pickle.load(child.stdout)
    return outputs

"""The program behind `Evaluator`: answers each pickled request on stdin with one on stdout."""

import os
import pickle
import signal
from typing import Any

_LATER_OPSET = 21


def _with_onnxruntime(model: bytes, feeds: dict[str, Any]) -> Any:
    from importlib import import_module

    runtime = import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return runtime.InferenceSession(model, options, ["CPUExecutionProvider"]).run(None, feeds)


def _with_reference(model: bytes, feeds: dict[str, Any]) -> Any:
    from onnx import ModelProto, version_converter
    from onnx.reference import ReferenceEvaluator

    proto = ModelProto.FromString(model)
    try:
        evaluator = ReferenceEvaluator(proto)
    except RuntimeError:  # it knows only the later versions of the quantizing operators
        evaluator = ReferenceEvaluator(version_converter.convert_version(proto, _LATER_OPSET))
    return evaluator.run(None, feeds)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not get among the answers
    engines = {"onnxruntime": _with_onnxruntime, "reference": _with_reference}
    requests = os.fdopen(0, "rb")
    while requests.peek(1):
        engine, model, feeds = pickle.load(requests)
        try:
            answer = pickle.dumps(engines[engine](model, feeds))
        except Exception:  # each operator raises what it likes
            answer = pickle.dumps(None)
        answers.write(answer)
        answers.flush()


if __name__ == "__main__":
    main()

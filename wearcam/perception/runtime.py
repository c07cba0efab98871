"""ONNX Runtime sessions that say truthfully where they run."""

import hashlib
import os
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import platformdirs

from wearcam.errors import WearcamError
from wearcam.vocabulary import Provider

_PROVIDERS: dict[Provider, str] = {  # best first
    "tensorrt": "TensorrtExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "cpu": "CPUExecutionProvider",
}
_MAX_PICTURES = 4  # two wrist views and two head crops


def onnxruntime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import; it is on by default
    try:
        import onnxruntime as runtime
    except ImportError:
        raise WearcamError(
            "ONNX Runtime is not installed; in wearcam's folder run pip install '.[cpu]', or '.[gpu]' for an NVIDIA GPU"
        ) from None
    return runtime


def in_half_precision(graph: bytes) -> bytes:
    """With the same inputs and outputs."""
    import onnx
    from onnxruntime.transformers.float16 import convert_float_to_float16

    # Sums over a whole picture would overflow.
    halved = convert_float_to_float16(onnx.load_from_string(graph), keep_io_types=True, op_block_list=["ReduceMean"])
    return halved.SerializeToString()


def cache_path(kind: str, *graphs: bytes) -> Path:
    """For what holds only of these graphs under this ONNX Runtime."""
    key = hashlib.sha256(b"".join([*graphs, onnxruntime().__version__.encode()])).hexdigest()[:16]
    return platformdirs.user_cache_path("wearcam") / kind / key


def _tensorrt_settings(graph: bytes) -> dict[str, Any]:
    """TensorRT itself keeps the engines of different GPUs apart."""
    (cache := cache_path("tensorrt", graph)).mkdir(parents=True, exist_ok=True)
    switches = ("fp16", "engine_cache", "timing_cache", "cuda_graph")
    return {f"trt_{name}_enable": True for name in switches} | {
        "trt_engine_cache_path": str(cache),
        "trt_timing_cache_path": str(cache),
    }


def open_session(
    graph: bytes, providers: list[Provider], has_fixed_shapes: bool, profile_prefix: str | None = None
) -> Any:
    runtime = onnxruntime()
    options = runtime.SessionOptions()
    # These nets are too small to gain from threads, and spinning ones would drain the battery.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # A net from a stranger may name any file as holding its weights.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
    options.log_severity_level = 4
    options.enable_profiling, options.profile_file_prefix = bool(profile_prefix), profile_prefix or ""
    if has_fixed_shapes:
        options.add_free_dimension_override_by_name("pictures", _MAX_PICTURES)
    attempts: list[dict[Provider, dict[str, Any]]] = [{}]
    try:
        if providers[0] == "tensorrt":
            attempts = [
                {"tensorrt": (settings := _tensorrt_settings(graph))},
                {"tensorrt": settings | {"trt_cuda_graph_enable": False}},
            ]
        elif providers[0] == "cuda":
            # A CUDA graph is refused if any node falls to the CPU.
            graph, attempts = (
                in_half_precision(graph),
                [{"cuda": {"enable_cuda_graph": wanted}} for wanted in ("1", "0")],
            )
        for attempt in attempts:
            try:
                return runtime.InferenceSession(
                    graph, options, [(_PROVIDERS[name], attempt.get(name, {})) for name in providers]
                )
            except Exception:
                if attempt is attempts[-1]:
                    raise
    except Exception as error:  # ONNX Runtime's errors have no common base
        raise WearcamError(f"ONNX Runtime cannot load the net: {' '.join(str(error).split())}") from None


class BoundRun:
    """Runs a session of fixed shapes on buffers that never move, as a CUDA graph needs. Small inputs are padded."""

    def __init__(self, session: Any, device: str) -> None:
        self._session, self._binding, value_of = (
            session,
            session.io_binding(),
            onnxruntime().OrtValue.ortvalue_from_numpy,
        )
        self._staged, self._inputs, self._outputs = [], [], []
        for entry in session.get_inputs():
            self._staged.append(np.zeros(entry.shape, np.uint8 if entry.type == "tensor(uint8)" else np.float32))
            self._inputs.append(value_of(self._staged[-1].copy(), device))
            self._binding.bind_ortvalue_input(entry.name, self._inputs[-1])
        for entry in session.get_outputs():
            self._outputs.append(value_of(np.zeros(entry.shape, np.float32), device))
            self._binding.bind_ortvalue_output(entry.name, self._outputs[-1])

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        for given, staged, bound in zip(inputs, self._staged, self._inputs, strict=True):
            staged.fill(0)
            staged[tuple(map(slice, given.shape))] = given
            bound.update_inplace(staged)
        self._session.run_with_iobinding(self._binding)
        return [output.numpy().copy() for output in self._outputs]


class Net:
    """`provider` is the one in use, which ONNX Runtime may have swapped for another without a word."""

    def __init__(self, graph: bytes, demanded: Provider) -> None:
        runtime = onnxruntime()
        best_first = list(_PROVIDERS)
        allowed = best_first if demanded == "auto" else best_first[best_first.index(demanded) :]
        offered = [name for name in allowed if _PROVIDERS[name] in runtime.get_available_providers()]
        if offered != ["cpu"] and hasattr(runtime, "preload_dlls"):
            runtime.preload_dlls()
        # Where TensorRT cannot load, ONNX Runtime may give up on CUDA too, so each is tried in turn.
        for first, wanted in enumerate(offered):
            try:
                session = open_session(graph, offered[first:], has_fixed_shapes=wanted != "cpu")
            except WearcamError:
                if wanted in (demanded, "cpu"):
                    raise
                continue
            if session.get_providers()[0] == _PROVIDERS[wanted]:
                break
        if demanded not in ("auto", wanted):
            raise WearcamError(
                f"provider {demanded} is not usable here, only {wanted}; install the gpu extra in place of the "
                'cpu one, with the NVIDIA libraries that it needs, or set provider = "auto"'
            )
        session.disable_fallback()
        self.provider, self._session, self._bound = (
            wanted,
            session,
            None if wanted == "cpu" else BoundRun(session, "cuda"),
        )
        self._input_names = [entry.name for entry in session.get_inputs()]

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        return (
            self._bound(*inputs)
            if self._bound
            else self._session.run(None, dict(zip(self._input_names, inputs, strict=True)))
        )

"""ONNX Runtime sessions that say truthfully where they run."""

import hashlib
import os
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


def onnxruntime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import; it is on by default
    try:
        import onnxruntime as runtime
    except ImportError:
        raise WearcamError(
            "ONNX Runtime is not installed; in wearcam's folder run pip install '.[cpu]', or '.[gpu]' for an NVIDIA GPU"
        ) from None
    return runtime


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
        for first in range(len(offered)):
            self._session = self._open(runtime, graph, offered[first:])
            self.provider = next(name for name in best_first if _PROVIDERS[name] == self._session.get_providers()[0])
            if self.provider == offered[first]:
                break
        if demanded not in ("auto", self.provider):
            raise WearcamError(
                f"provider {demanded} is not usable here, only {self.provider}; install the gpu extra in place of the "
                'cpu one, with the NVIDIA libraries that it needs, or set provider = "auto"'
            )
        self._session.disable_fallback()
        self._input_names = [entry.name for entry in self._session.get_inputs()]

    @staticmethod
    def _open(runtime: ModuleType, graph: bytes, providers: list[Provider]) -> Any:
        options = runtime.SessionOptions()
        # These nets are too small to gain from threads, and spinning ones would drain the battery.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 3
        settings: dict[str, dict[str, Any]] = {}
        if "tensorrt" in providers:
            key = hashlib.sha256(graph + runtime.__version__.encode()).hexdigest()[:16]
            cache = platformdirs.user_cache_path("wearcam") / "tensorrt" / key
            cache.mkdir(parents=True, exist_ok=True)
            settings["tensorrt"] = {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(cache)}
        try:
            return runtime.InferenceSession(
                graph, options, [(_PROVIDERS[name], settings.get(name, {})) for name in providers]
            )
        except Exception as error:  # ONNX Runtime's errors have no common base
            raise WearcamError(f"ONNX Runtime cannot load the net: {' '.join(str(error).split())}") from None

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, dict(zip(self._input_names, inputs, strict=True)))

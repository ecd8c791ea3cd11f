"""ONNX's standard backend interface. It needs the package `onnx`.

    outputs = tenon.onnx_backend.prepare(model).run([x])

The device "CPU" is the backend that is current when a model is prepared. Any other device is the
name of a backend.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper
from onnx.backend import base

from . import _settings
from ._dtypes import ONNX_NUMBERS, PAIRS, decode, numpy_has
from ._errors import Error, UnsupportedError
from ._model import Model, load_model
from ._tensor import Tensor, from_bytes

__all__ = [
    "Backend",
    "BackendRep",
    "is_compatible",
    "prepare",
    "run_model",
    "run_node",
    "supports_device",
]

# ONNX keeps the types that NumPy lacks in arrays of ml_dtypes, with a 4-bit value in each byte.
_ARRAY_TYPES = {
    name: helper.tensor_dtype_to_np_dtype(number)
    for name, number in ONNX_NUMBERS.items()
    if not numpy_has(name) and number in helper.get_all_tensor_dtypes()
}


def _to_tenon(value: Any) -> Any:
    if isinstance(value, onnx.TensorProto):
        value = onnx.numpy_helper.to_array(value)
    dtype = getattr(value, "dtype", None)
    name = next((name for name, known in _ARRAY_TYPES.items() if known == dtype), None)
    if name is None:
        return np.asarray(value) if isinstance(value, np.generic) else value
    if name not in PAIRS:
        return from_bytes(value.tobytes(), name, value.shape)
    rows = np.atleast_1d(value).astype(np.int8).view(np.uint8) & 0xF
    rows = np.pad(rows, [(0, 0)] * (rows.ndim - 1) + [(0, rows.shape[-1] % 2)])
    pairs = rows[..., ::2] | rows[..., 1::2] << 4
    return from_bytes(pairs.tobytes(), name, pairs.shape if value.ndim else ())


def _to_array(tensor: Tensor, port: Any) -> NDArray[Any]:
    if numpy_has(tensor.dtype):
        return tensor.numpy()
    if tensor.dtype not in PAIRS:
        return np.frombuffer(tensor.tobytes(), _ARRAY_TYPES[tensor.dtype]).reshape(tensor.shape)
    values = decode(tensor.dtype, tensor.shape, tensor.tobytes()).astype(_ARRAY_TYPES[tensor.dtype])
    if not tensor.shape:
        return values[..., 0]
    # Only the model knows whether the last pair is whole.
    declared = port.type.tensor_type.shape.dim
    length = declared[-1].dim_value if declared else 0
    return values.reshape(*tensor.shape[:-1], 2 * tensor.shape[-1])[..., : length or None]


class BackendRep(base.BackendRep):  # type: ignore[misc]
    """A prepared model. Any number of threads may run it at once."""

    def __init__(self, model: Model, ports: Sequence[Any], backend: str) -> None:
        self.model, self.backend, self._ports = model, backend, list(ports)
        self._outputs = base.namedtupledict("Outputs", [port.name for port in ports])

    def run(self, inputs: Any, **_: Any) -> Any:
        """Takes a list, a mapping by name, or one array. The outputs go by position or by name."""
        if not isinstance(inputs, Mapping | list | tuple):
            inputs = [inputs]
        with _settings.backend(self.backend):
            if isinstance(inputs, Mapping):
                results = self.model({name: _to_tenon(value) for name, value in inputs.items()})
            else:
                results = self.model(*map(_to_tenon, inputs))
        results = results if isinstance(results, tuple) else (results,)
        return self._outputs(*map(_to_array, results, self._ports))


def _backend_for(device: str) -> str:
    if device.partition(":")[0] == "CPU":
        return _settings.current_backend()
    with _settings.backend(device):
        return _settings.current_backend()


class Backend(base.Backend):  # type: ignore[misc]
    """The module's functions, as a class."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        """Whether it is "CPU", or a backend that starts."""
        try:
            _backend_for(device)
        except Error:
            return False
        return True

    @classmethod
    def is_compatible(cls, model: Any, device: str = "CPU", **_: Any) -> bool:
        """Whether Tenon has all its ops and types."""
        try:
            load_model(model.SerializeToString())
        except UnsupportedError:
            return False
        return cls.supports_device(device)

    @classmethod
    def prepare(cls, model: Any, device: str = "CPU", **_: Any) -> BackendRep:
        """Loads a ModelProto."""
        backend = _backend_for(device)
        return BackendRep(load_model(model.SerializeToString()), model.graph.output, backend)

    @classmethod
    def run_node(
        cls, node: Any, inputs: Any, device: str = "CPU", outputs_info: Any = None, **options: Any
    ) -> Any:
        """Runs a NodeProto on an array for each input that it names. `opset_version` is ONNX's."""
        given = inputs if isinstance(inputs, Mapping) else None
        given = given or dict(zip(filter(None, node.input), inputs, strict=True))
        arrays = {name: np.asarray(value) for name, value in given.items()}
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in arrays.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        for port, (_, shape) in zip(results, outputs_info or (), strict=False):
            port.CopyFrom(helper.make_tensor_value_info(port.name, 0, shape))
        versions = {
            node.domain: 1,
            "": options.get("opset_version", onnx.defs.onnx_opset_version()),
        }
        model = helper.make_model_gen_version(
            helper.make_graph([node], node.op_type, ports, results),
            opset_imports=[helper.make_opsetid("", versions.pop(""))],
        )
        model.opset_import.extend(helper.make_opsetid(*entry) for entry in versions.items())
        return cls.prepare(model, device).run(arrays)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device

"""Makes one ONNX file of another, with ONNX Runtime's tools and their default settings."""

from functools import partial
from pathlib import Path
from types import SimpleNamespace

from .samples import photos


def to_float16(source: Path, path: Path, *, keep_ports: bool = True) -> None:
    """Float16 inside, and perhaps in the inputs and outputs too."""
    import onnx
    from onnxruntime.transformers.onnx_model import OnnxModel

    model = OnnxModel(onnx.load(source))
    model.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=keep_ports)
    model.save_model_to_file(str(path))


def to_4_bits(source: Path, path: Path) -> None:
    """4-bit weights, in the products and in the tables of embeddings."""
    import onnx
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    model = onnx.version_converter.convert_version(onnx.load(source), 21)  # for int4
    quantizer = MatMulNBitsQuantizer(
        model, block_size=32, op_types_to_quantize=("MatMul", "Gather")
    )
    quantizer.process()
    quantizer.model.save_model_to_file(str(path))


def optimize_bert(source: Path, path: Path) -> None:
    """With fused attentions, normalisations and activations."""
    from onnxruntime.transformers.optimizer import optimize_model

    optimize_model(str(source), "bert").save_model_to_file(str(path))


def quantize_dynamically(source: Path, path: Path, weights: str = "QInt8") -> None:
    """8-bit weights, and activations that are quantised in each run."""
    from onnxruntime.quantization import QuantType, quantize_dynamic

    quantize_dynamic(source, path, weight_type=QuantType[weights])


def quantize_statically(source: Path, path: Path, form: str) -> None:
    """A classifier in 8 bits throughout, calibrated on the sample photographs."""
    from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

    reader = SimpleNamespace(get_next=partial(next, iter([photos("image", 3)]), None))
    quantize_static(source, path, reader, QuantFormat[form], activation_type=QuantType.QUInt8)

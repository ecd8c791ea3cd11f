"""The models that the benchmark runs, by their names in scripts/get_model.py."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    """`arithmetic` is the type that its products may use. `tolerance` bounds its difference from
    ONNX Runtime, as a fraction of the largest output."""

    model: str
    title: str
    arithmetic: str = "float32"
    tolerance: float = 1e-4
    original: str = ""  # of a quantised one: the float32 model that it is judged by


WIDE = (
    Case("resnet18", "ResNet-18"),
    Case("resnet50", "ResNet-50"),
    Case("mobilenetv2", "MobileNetV2"),
    Case("mobilenetv3", "MobileNetV3"),
    Case("efficientnet", "EfficientNet-B0"),
    Case("shufflenet", "ShuffleNetV2"),
    Case("densenet", "DenseNet-121"),
    Case("inception", "Inception-v3"),
    Case("convnext", "ConvNeXt-T"),
    Case("swin", "Swin-T"),
    Case("vit", "ViT-base"),
    Case("ssdlite", "SSDLite"),
    Case("detr", "DETR"),
    Case("deeplab", "DeepLabV3"),
    Case("unet", "U-Net"),
    Case("minilm", "MiniLM"),
    Case("wav2vec2", "wav2vec 2.0"),
)
# Never tune on these, or profile them: they show whether the tuning carries over.
ASIDE = (
    Case("regnet", "RegNetY-1.6GF"),
    Case("mobilevit", "MobileViT-S"),
    Case("segformer", "SegFormer-B0"),
    Case("t5-encoder", "T5-small's encoder"),
)
INT8 = (
    Case("minilm-int8", "MiniLM, dynamic", "int8", original="minilm"),
    Case("resnet50-qdq", "ResNet-50, QDQ", "int8", original="resnet50"),
    Case("mobilenetv2-qdq", "MobileNetV2, QDQ", "int8", original="mobilenetv2"),
)
BFLOAT16 = (
    Case("minilm", "MiniLM", "bfloat16", 5e-2),
    Case("resnet50", "ResNet-50", "bfloat16", 5e-2),
    Case("vit", "ViT-base", "bfloat16", 5e-2),
)
SHIPPED = (
    Case("minilm-fp16", "MiniLM in float16", tolerance=5e-3),
    Case("whisper-tiny-encoder", "Whisper-tiny's encoder"),
    Case("whisper-tiny", "Whisper-tiny's decoder, first step"),
    Case("piper", "piper", tolerance=1e-3),
)
BATCHED = tuple(case for case in WIDE if case.model in {"resnet18", "resnet50", "minilm", "vit"})
DECODER = Case("smollm2-q4", "SmolLM2-135M in 4 bits", "int8", original="smollm2")
OPENED = (*WIDE, *ASIDE, *INT8, *SHIPPED, DECODER)

"""Published PyTorch models with inputs for them, for the tests and the benchmark."""

import torch
import transformers

SENTENCE = (
    "A tenon is the tongue at the end of one piece of wood, which fits the mortise of another. "
)
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
BERT = "google-bert/bert-base-uncased"
CLASSIFIERS = {"resnet50": "microsoft/resnet-50", "vit": "google/vit-base-patch16-224"}

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def tokens(repository, length):
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    return dict(tokenizer(SENTENCE * 20, truncation=True, max_length=length, return_tensors="pt"))


def load(name, length=128, dtype=torch.float32):
    """The model and its inputs. `length` counts the tokens of a text."""
    if name in CLASSIFIERS:
        kind, repository = transformers.AutoModelForImageClassification, CLASSIFIERS[name]
        image = torch.randn(1, 3, 224, 224, generator=torch.Generator().manual_seed(0))
        inputs = {"pixel_values": image.to(dtype)}
    else:
        kind, repository = {
            "bert": (transformers.AutoModel, BERT),
            "smollm2": (transformers.AutoModelForCausalLM, SMOLLM2),
        }[name]
        inputs = tokens(repository, length)
    return kind.from_pretrained(repository, dtype=dtype).eval(), inputs


def generate(model, inputs, count):
    """Greedily, and with the logits of each step."""
    return model.generate(
        **inputs,
        min_new_tokens=count,
        max_new_tokens=count,
        do_sample=False,
        output_logits=True,
        return_dict_in_generate=True,
    )

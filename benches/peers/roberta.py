"""RoBERTa on ONNX Runtime in int8, with the fused operators that its optimiser and dynamic quantiser choose.

The weights are random, since speed does not depend on them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from tokenizers import CompiledTokenizer, Tokenizer

HEADS, MAX_TOKENS = 12, 512
START, PAD, END = 0, 1, 2
# Larger batches are slower on one core.
BATCH_TOKENS = 128
FUSED = "com.microsoft"
LABELS = ["neutral", "anger", "disgust", "fear", "happiness", "sadness", "surprise"]


@dataclass(frozen=True)
class Size:
    layers: int
    width: int
    vocabulary: int
    # The model on Hugging Face whose tokenizer it has.
    words_of: str

    def tokenizer(self) -> CompiledTokenizer:
        file = (self.words_of, "tokenizer.json")
        return Tokenizer.from_file(try_to_load_from_cache(*file) or hf_hub_download(*file)).compile()


SIZES = {
    "roberta": Size(12, 768, 50_265, "FacebookAI/roberta-base"),
    "distilroberta": Size(6, 768, 50_265, "FacebookAI/roberta-base"),
    "xlmr": Size(12, 768, 250_002, "FacebookAI/xlm-roberta-base"),
    "minilm": Size(6, 384, 30_522, "sentence-transformers/all-MiniLM-L6-v2"),
}


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.weights: list[Any] = []
        self.random = np.random.default_rng(1)

    def constant(self, values: Any) -> str:
        name = f"weight{len(self.weights)}"
        self.weights.append(onnx.numpy_helper.from_array(np.asarray(values), name))
        return name

    def bytes(self, *shape: int) -> str:
        return self.constant(self.random.integers(-63, 64, shape, np.int8))

    def floats(self, value: float, *shape: int) -> str:
        return self.constant(np.full(shape, value, np.float32))

    def node(self, kind: str, *inputs: str, outputs: int = 1, **attributes: Any) -> list[str]:
        names = [f"{kind}{len(self.nodes)}.{index}" for index in range(outputs)]
        self.nodes.append(onnx.helper.make_node(kind, inputs, names, **attributes))
        return names

    def session(self, inputs: dict[str, int], output: str, threads: int = 1) -> onnxruntime.InferenceSession:
        """`inputs` gives each one's element type."""
        declared = [onnx.helper.make_tensor_value_info(name, kind, None) for name, kind in inputs.items()]
        graph = onnx.helper.make_graph(self.nodes, "peer", declared, [onnx.ValueInfoProto(name=output)], self.weights)
        operators = [onnx.helper.make_opsetid("", 21), onnx.helper.make_opsetid(FUSED, 1)]
        model = onnx.helper.make_model(graph, opset_imports=operators, ir_version=10)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        return onnxruntime.InferenceSession(model.SerializeToString(), options)


class Roberta(Graph):
    def __init__(self, size: Size, labels: int = len(LABELS), threads: int = 1) -> None:
        super().__init__()
        self.width = width = size.width
        self.tokenizer = size.tokenizer()
        # A narrower model, or a second core, has room in the cache for more.
        self.batch_tokens = BATCH_TOKENS * threads * (768 // width)
        x = self.add_and_normalise(self.embedding("ids", size.vocabulary), self.embedding("positions", MAX_TOKENS))
        for _ in range(size.layers):
            x = self.add_and_normalise(x, self.linear(self.attention(x), width, width))
            [wide] = self.node("Gelu", self.linear(x, width, 4 * width), domain=FUSED)
            x = self.add_and_normalise(x, self.linear(wide, 4 * width, width))
        [first] = self.node("Gather", x, self.constant(0), axis=1)
        [pooled] = self.node("Tanh", self.linear(first, width, width))
        inputs = dict.fromkeys(["ids", "positions", "lengths"], onnx.TensorProto.INT32)
        self.model = self.session(inputs, self.node("Softmax", self.linear(pooled, width, labels))[0], threads)
        self.nodes, self.weights = [], []
        self.scores([[START, END]])

    def embedding(self, indices: str, rows: int) -> str:
        [found] = self.node("Gather", self.bytes(rows, self.width), indices)
        return self.node("DequantizeLinear", found, self.floats(0.01))[0]

    def linear(self, x: str, width: int, new_width: int) -> str:
        weights = self.bytes(width, new_width), self.floats(0.001), "", self.floats(0.1, new_width)
        return self.node("DynamicQuantizeMatMul", x, *weights, domain=FUSED)[0]

    def attention(self, x: str) -> str:
        x, scale, zero = self.node("DynamicQuantizeLinear", x, outputs=3)
        inputs = (
            x,
            self.bytes(self.width, 3 * self.width),
            self.floats(0.1, 3 * self.width),
            scale,
            self.floats(0.001),
            "lengths",
            zero,
        )
        return self.node("QAttention", *inputs, domain=FUSED, num_heads=HEADS)[0]

    def add_and_normalise(self, x: str, y: str) -> str:
        [total] = self.node("Add", x, y)
        return self.node("LayerNormalization", total, self.floats(1, self.width), self.floats(0, self.width))[0]

    def token_ids(self, texts: list[str]) -> list[list[int]]:
        return [text.ids[:MAX_TOKENS] for text in self.tokenizer.encode_batch(texts, padding=None)]

    def scores(self, texts: list[list[int]]) -> list[list[float]]:
        """Each label's probability, for each text's token ids."""
        scores: list[list[float]] = [[] for _ in texts]
        for batch in batches([len(text) for text in texts], self.batch_tokens):
            lengths = np.array([len(texts[index]) for index in batch], np.int32)
            ids = np.full((len(batch), lengths[0]), PAD, np.int32)
            for row, index in enumerate(batch):
                ids[row, : lengths[row]] = texts[index]
            feed = {"ids": ids, "positions": np.arange(lengths[0], dtype=np.int32), "lengths": lengths}
            for index, found in zip(batch, self.model.run(None, feed)[0].tolist(), strict=True):
                scores[index] = found
        return scores


def batches(lengths: list[int], tokens: int) -> Iterator[list[int]]:
    """Indices, the longest first, so that there is next to no padding."""
    rest = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    while rest:
        size = max(1, tokens // lengths[rest[0]])
        yield rest[:size]
        del rest[:size]

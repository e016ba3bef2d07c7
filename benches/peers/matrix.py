"""The ceiling for an encoder: it prints the int8 multiply-adds a second of ONNX Runtime's product, at its best shape."""

import timeit

import numpy as np
import onnx

from benches.peers.roberta import Graph

SHAPES = [(192, 384, 1536), (192, 1536, 384), (512, 768, 768), (1024, 1024, 1024)]


def rate(rows: int, width: int, columns: int) -> float:
    graph = Graph()
    [product] = graph.node("MatMulInteger", "x", graph.bytes(width, columns))
    session = graph.session({"x": onnx.TensorProto.UINT8}, product)
    feed = {"x": graph.random.integers(0, 256, (rows, width), np.uint8)}
    return rows * width * columns / min(timeit.repeat(lambda: session.run(None, feed), number=1, repeat=30))


if __name__ == "__main__":
    print(max(rate(*shape) for shape in SHAPES))

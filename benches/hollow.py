"""Copies a `cached` bundle without its encoder's layers, so that all the other work can be timed alone."""

import hashlib
import json
import shutil
from pathlib import Path

import onnx


def bypass_layers(file: Path) -> None:
    """The heads then read the embeddings. The first normalisation ends those, and the last before pooling the layers."""
    model = onnx.load(file, load_external_data=False)
    norms = [node for node in model.graph.node if node.op_type == "LayerNormalization"]
    embeddings, layers = norms[0], [node for node in norms if node.input[1].startswith("encoder.")][-1]
    layers.input[0] = embeddings.output[0]
    needed, kept = {output.name for output in model.graph.output}, []
    for node in reversed(model.graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            kept.append(node)
    weights = [weight for weight in model.graph.initializer if weight.name in needed]
    inputs = [value for value in model.graph.input if value.name in needed]
    model.graph.CopyFrom(onnx.helper.make_graph(kept[::-1], "hollow", inputs, model.graph.output, weights))
    file.write_bytes(model.SerializeToString())


def copy(bundle: Path, folder: Path) -> Path:
    shutil.copytree(bundle, folder)
    bypass_layers(folder / "encode.onnx")
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["checksums"]["encode.onnx"] = hashlib.sha256((folder / "encode.onnx").read_bytes()).hexdigest()
    # Such a model finds hardly any emotion. Now it finds one in every turn, so that no work on causes is left out.
    manifest["thresholds"]["neutral_bias"] = -100
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder

"""Builds DINOv2's vision transformer as an ONNX graph from safetensors, without PyTorch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from beatenpath.photos.encoder import Vectors

# The input tensor has shape (height, width, 3), in RGB order.
INPUT_NAME = "pixels"
SIDE_PX = 224
# The first opset with Gelu, and the corresponding IR version.
OPSET, IR_VERSION = 20, 9

Operand = str | list[int] | NDArray[Any]


class _GraphBuilder:
    def __init__(self, config: dict[str, Any], weights: dict[str, Vectors]) -> None:
        self.config, self.weights = config, weights
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.arrays: dict[str, Vectors] = {}
        # One large allocation is returned to the OS when freed; many small ones are not.
        self._free_buffer = np.empty(sum(weight.size for weight in weights.values()), np.float32)

    def add_node(self, op_type: str, *operands: Operand, **attributes: Any) -> str:
        inputs = [
            operand if isinstance(operand, str) else self._add_constant(operand)
            for operand in operands
        ]
        output = f"node{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [output], **attributes))
        return output

    def _add_constant(self, value: list[int] | NDArray[Any]) -> str:
        name = f"constant{len(self.constants)}"
        if isinstance(value, list):
            tensor = numpy_helper.from_array(np.array(value, np.int64), name)
        else:
            # Store weights externally: embedded tensors are copied with every subgraph copy.
            allocation, self._free_buffer = np.split(self._free_buffer, [value.size])
            self.arrays[name] = allocation.reshape(value.shape)
            self.arrays[name][:] = value
            tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=value.shape)
            tensor.data_location = TensorProto.EXTERNAL
            tensor.external_data.add(key="location", value=name)
        self.constants.append(tensor)
        return name

    def add_linear(self, tokens: str, name: str, scale: Vectors | float = 1.0) -> str:
        weight, bias = self.weights.pop(f"{name}.weight"), self.weights.pop(f"{name}.bias")
        return self.add_node(
            "Gemm", tokens, weight.reshape(len(weight), -1).T * scale, bias * scale
        )

    def add_layer_norm(self, tokens: str, name: str) -> str:
        weight, bias = self.weights.pop(f"{name}.weight"), self.weights.pop(f"{name}.bias")
        epsilon = self.config["layer_norm_eps"]
        return self.add_node("LayerNormalization", tokens, weight, bias, epsilon=epsilon)

    def add_embeddings(self) -> str:
        patch_px, width = self.config["patch_size"], self.config["hidden_size"]
        grid_size = SIDE_PX // patch_px
        patches = self.add_node(
            "Reshape", INPUT_NAME, [grid_size, patch_px, grid_size, patch_px, 3]
        )
        patches = self.add_node("Transpose", patches, perm=[0, 2, 4, 1, 3])
        patches = self.add_node("Reshape", patches, [grid_size**2, -1])
        patches = self.add_linear(patches, "embeddings.patch_embeddings.projection")

        # Position embeddings were trained on a finer grid; resample them to grid_size.
        (positions,) = self.weights["embeddings.position_embeddings"]
        pretrained_grid_size = self.config["image_size"] // patch_px
        grid = positions[1:].T.reshape(1, width, pretrained_grid_size, pretrained_grid_size)
        resized_grid = self.add_node(
            "Resize", grid, "", "", [1, width, grid_size, grid_size], mode="cubic"
        )
        position_embeddings = self.add_node(
            "Transpose", self.add_node("Reshape", resized_grid, [width, -1])
        )
        class_token = self.weights["embeddings.cls_token"][0] + positions[:1]
        return self.add_node(
            "Concat", class_token, self.add_node("Add", patches, position_embeddings), axis=0
        )

    def add_attention(self, query_tokens: str, tokens: str, name: str) -> str:
        head_count, width = self.config["num_attention_heads"], self.config["hidden_size"]

        def project_heads(
            source: str, projection: str, permutation: list[int], scale: float = 1.0
        ) -> str:
            projected = self.add_linear(source, f"{name}.{projection}", scale)
            return self.add_node(
                "Transpose",
                self.add_node("Reshape", projected, [0, head_count, -1]),
                perm=permutation,
            )

        queries = project_heads(query_tokens, "query", [1, 0, 2], (width / head_count) ** -0.5)
        attention = self.add_node(
            "Softmax", self.add_node("MatMul", queries, project_heads(tokens, "key", [1, 2, 0]))
        )
        context = self.add_node("MatMul", attention, project_heads(tokens, "value", [1, 0, 2]))
        return self.add_node(
            "Reshape", self.add_node("Transpose", context, perm=[1, 0, 2]), [0, width]
        )

    def add_encoder_layer(self, tokens: str, name: str, is_last: bool) -> str:
        query_tokens = normed = self.add_layer_norm(tokens, f"{name}.norm1")
        if is_last:  # Later nodes read only the class token.
            tokens, query_tokens = (
                self.add_node("Gather", tokens, [0]),
                self.add_node("Gather", normed, [0]),
            )
        context = self.add_attention(query_tokens, normed, f"{name}.attention.attention")
        scale = self.weights[f"{name}.layer_scale1.lambda1"]
        tokens = self.add_node(
            "Add", tokens, self.add_linear(context, f"{name}.attention.output.dense", scale)
        )
        hidden = self.add_node(
            "Gelu", self.add_linear(self.add_layer_norm(tokens, f"{name}.norm2"), f"{name}.mlp.fc1")
        )
        scale = self.weights[f"{name}.layer_scale2.lambda1"]
        return self.add_node("Add", tokens, self.add_linear(hidden, f"{name}.mlp.fc2", scale))


def build_graph(
    config: dict[str, Any], weights: dict[str, Vectors]
) -> tuple[bytes, dict[str, Vectors]]:
    """Build the graph that maps one normalised image to its class token.

    Args:
        config: The parsed config.json.
        weights: Tensors keyed as in `transformers`. Entries are popped to limit peak memory.

    Returns:
        The serialised ONNX model, and its external initialisers by name.

    Raises:
        ValueError: If `model_type` is not "dinov2".
        KeyError: If a configuration key or tensor is missing.
    """
    if config["model_type"] != "dinov2":
        raise ValueError(f"model_type must be dinov2, got {config['model_type']}")
    builder, layer_count = _GraphBuilder(config, weights), config["num_hidden_layers"]
    tokens = builder.add_embeddings()
    for layer in range(layer_count):
        tokens = builder.add_encoder_layer(
            tokens, f"encoder.layer.{layer}", is_last=layer == layer_count - 1
        )
    token = builder.add_node("Reshape", builder.add_layer_norm(tokens, "layernorm"), [-1])
    graph = helper.make_graph(
        builder.nodes,
        "dinov2",
        [helper.make_tensor_value_info(INPUT_NAME, TensorProto.FLOAT, [SIDE_PX, SIDE_PX, 3])],
        [helper.make_tensor_value_info(token, TensorProto.FLOAT, [config["hidden_size"]])],
        builder.constants,
    )
    opsets = [helper.make_opsetid("", OPSET)]
    onnx_model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
    return bytes(onnx_model.SerializeToString()), builder.arrays

"""Serialisation of a model to one safetensors file, without pickle or executable code.

Each array in the object tree is a tensor. All other data is one JSON document, stored as a byte
tensor, in which arrays are replaced by tensor names. The dataclass annotations define the schema.
"""

import json
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar, cast

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import ConfigDict, TypeAdapter
from pydantic_core import SchemaSerializer, SchemaValidator, ValidationError, core_schema
from safetensors import SafetensorError

from beatenpath.store.errors import UnreadableModelError

Tree = TypeVar("Tree")
Tensors = dict[str, NDArray[Any]]
# Converts a file's parsed document and its tensors to the next format, in place.
BlobMigration = Callable[[dict[str, Any], Tensors], None]


def _keep_default_fields(document: dict[str, Any], tensors: Tensors) -> None:
    """Change nothing: the fields that format 2 adds to `Landmark` default to unknown."""


# Element i converts format i + 1 to format i + 2. Append one when a stored field is added, removed
# or changes meaning: see docs/models.md.
MODEL_MIGRATIONS: list[BlobMigration] = [_keep_default_fields]


def get_format_version(migrations: Sequence[BlobMigration] = MODEL_MIGRATIONS) -> int:
    """Return the format that the last of `migrations` produces."""
    return len(migrations) + 1


def encode_model(
    tree: object,
    migrations: Sequence[BlobMigration] = MODEL_MIGRATIONS,
    artifacts: dict[str, str] | None = None,
) -> bytes:
    """Serialise the dataclass `tree` deterministically, preserving dictionary order.

    Args:
        tree: The value to store.
        migrations: The migrations of the type of `tree`, which determine the format version.
        artifacts: Digests by artifact name. Storing them makes the file's digest depend on them.
    """
    tensors: Tensors = {}
    serializer, _ = _build_codec(cast(type, type(tree)))
    document = serializer.to_json(
        (tree,), context=tensors, fallback=np.generic.item, warnings=False
    )
    tensors["document"] = np.frombuffer(document, dtype=np.uint8)
    tensors["format"] = np.array([get_format_version(migrations)], dtype=np.int64)
    if artifacts:
        tensors["artifacts"] = np.frombuffer(
            json.dumps(artifacts, sort_keys=True).encode(), dtype=np.uint8
        )
    return safetensors.numpy.save(tensors)


def decode_model(
    content: bytes,
    root_type: type[Tree],
    migrations: Sequence[BlobMigration] = MODEL_MIGRATIONS,
    *,
    partial: bool = False,
) -> Tree:
    """Deserialise `content` as an instance of `root_type`, applying the pending `migrations`.

    If `partial` is set, a newer format is accepted, and fields that `root_type` lacks are ignored.

    Raises:
        UnreadableModelError: If `content` is not a model file, has a newer format or does not
            match the schema.
    """
    return decode_model_with_artifacts(content, root_type, migrations, partial=partial)[0]


def decode_model_with_artifacts(
    content: bytes,
    root_type: type[Tree],
    migrations: Sequence[BlobMigration] = MODEL_MIGRATIONS,
    *,
    partial: bool = False,
) -> tuple[Tree, dict[str, str]]:
    """Return the result of `decode_model`, and the `artifacts` passed to `encode_model`."""
    try:
        tensors = safetensors.numpy.load(content)
        format_version, document = tensors["format"].item(), tensors["document"].tobytes()
        artifacts = json.loads(tensors["artifacts"].tobytes()) if "artifacts" in tensors else {}
    except (SafetensorError, KeyError, ValueError) as error:
        raise UnreadableModelError("the content is not a safetensors model file") from error
    current_format = get_format_version(migrations)
    if format_version in range(1, current_format):
        (fields,) = json.loads(document)
        for migrate in migrations[format_version - 1 :]:
            migrate(fields, tensors)
        document = json.dumps([fields]).encode()
    elif format_version != current_format and not partial:
        raise UnreadableModelError(
            f"unsupported format {format_version}, expected at most format {current_format}"
        )
    _, validator = _build_codec(cast(type, root_type))
    try:
        tree: Tree = validator.validate_json(
            document, context=tensors, extra="ignore" if partial else "forbid"
        )[0]
    except ValidationError as error:
        first_error = error.errors()[0]
        field = ".".join(map(str, first_error["loc"][1:]))
        raise UnreadableModelError(f"schema violation at {field!r}: {first_error['msg']}") from None
    return tree, artifacts


@cache
def _build_codec(root_type: type) -> tuple[SchemaSerializer, SchemaValidator]:
    config = ConfigDict(arbitrary_types_allowed=True, ser_json_inf_nan="constants")
    # Pydantic accepts a config for a standard dataclass only through an enclosing type.
    adapter: TypeAdapter[Any] = TypeAdapter(tuple[root_type], config=config)  # type: ignore[valid-type]
    schema = _replace_array_schemas(adapter.core_schema)
    return SchemaSerializer(schema, {"ser_json_inf_nan": "constants"}), SchemaValidator(schema)


def _replace_array_schemas(schema: Any) -> Any:
    """Return a copy of the pydantic `schema` that encodes each array as a tensor name."""
    if isinstance(schema, list):
        return [_replace_array_schemas(child) for child in schema]
    if not isinstance(schema, dict):
        return schema
    if schema.get("cls") is np.ndarray:
        return core_schema.with_info_after_validator_function(
            _get_tensor,
            core_schema.str_schema(),
            ref=schema.get("ref"),
            serialization=core_schema.plain_serializer_function_ser_schema(
                _register_tensor, info_arg=True
            ),
        )
    return {key: _replace_array_schemas(child) for key, child in schema.items()}


def _register_tensor(array: NDArray[Any], info: core_schema.SerializationInfo[Tensors]) -> str:
    if not isinstance(array, np.ndarray):
        # A union then tries its next member.
        raise TypeError(f"expected numpy.ndarray, got {type(array).__name__}")
    name = f"array{len(info.context)}"
    # Safetensors copies the raw buffer and ignores strides.
    info.context[name] = np.asarray(array, order="C")
    return name


def _get_tensor(name: str, info: core_schema.ValidationInfo[Tensors]) -> NDArray[Any]:
    if name not in info.context:
        raise ValueError(f"tensor {name!r} is missing")
    return info.context[name]

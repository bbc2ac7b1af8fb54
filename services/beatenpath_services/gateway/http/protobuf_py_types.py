"""The API's message classes in protobuf-py, Buf's runtime, which has a native JSON codec."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import protobuf
from google.protobuf.descriptor import Descriptor, FileDescriptor
from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorSet
from protobuf import wkt


@cache
def get_protobuf_py_type(descriptor: Descriptor) -> type[protobuf.Message[Any]]:
    """Return the protobuf-py class for `descriptor`.

    It is built from the descriptors of the generated stubs, so the schema has a single source.
    """
    file_set = FileDescriptorSet()
    for file in dict.fromkeys(_walk_dependencies(descriptor.file)):
        file.CopyToProto(file_set.file.add())
        _add_json_names(file_set.file[-1].message_type)
    registry = wkt.FileDescriptorSet.from_binary(file_set.SerializeToString()).to_registry()
    message_descriptor: Any = registry.message(descriptor.full_name)
    message_type: type[protobuf.Message[Any]] = message_descriptor.type
    return message_type


def _add_json_names(messages: Iterable[DescriptorProto]) -> None:
    """Set `json_name`, which the generated Python stubs omit, on every field of `messages`."""
    for message in messages:
        _add_json_names(message.nested_type)
        for field in message.field:
            field.json_name = re.sub("_(.)", lambda match: match[1].upper(), field.name)


def _walk_dependencies(file: FileDescriptor) -> Iterator[FileDescriptor]:
    for dependency in file.dependencies:
        yield from _walk_dependencies(dependency)
    yield file

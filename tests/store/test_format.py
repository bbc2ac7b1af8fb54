import math
import pickle
from dataclasses import dataclass, field, replace

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_st

from beatenpath.arrays import FloatArray
from beatenpath.city import City
from beatenpath.geo import Location
from beatenpath.guide import Guide
from beatenpath.landmarks.landmark import Category
from beatenpath.store.errors import UnreadableModelError
from beatenpath.store.serialisation import decode_model, encode_model, get_format_version
from tests.cities import train_synthetic_city
from tests.store.samples import use_newer_format


@dataclass(frozen=True)
class Leaf:
    location: Location = Location(1.0, 2.0)  # noqa: RUF009
    kind: Category = Category.ART
    count: int = 0
    share: float = 0.0


@dataclass(frozen=True)
class Tree:
    leaves: tuple[Leaf, ...] = ()
    array: FloatArray | None = None
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    words: dict[str, str] = field(default_factory=dict)


ARRAY_STRATEGY = numpy_st.arrays(
    st.sampled_from([np.float64, np.float32, np.int64, np.int32, np.uint8, np.bool_]),
    numpy_st.array_shapes(min_dims=0, min_side=0, max_side=4),
)


@given(
    st.dictionaries(st.text(), ARRAY_STRATEGY, max_size=3), st.dictionaries(st.text(), st.text())
)
def test_round_trip_preserves_arrays_strings_and_dict_order(arrays, words):
    decoded = decode_model(encode_model(Tree(arrays=arrays, words=words)), Tree)
    assert list(decoded.words.items()) == list(words.items())
    assert list(decoded.arrays) == list(arrays)
    for name, array in arrays.items():
        np.testing.assert_array_equal(decoded.arrays[name], array, strict=True)


@given(st.floats())
def test_round_trip_preserves_floats(share):
    decoded = decode_model(encode_model(Tree((Leaf(share=share),))), Tree).leaves[0].share
    assert decoded == share or (math.isnan(decoded) and math.isnan(share))


def test_numpy_scalars_encode_as_python_numbers():
    scalars = Leaf(Location(np.float64(1), np.float64(2)), count=np.int64(3), share=np.float32(0.5))
    assert encode_model(Tree((scalars,))) == encode_model(Tree((Leaf(count=3, share=0.5),)))


def test_round_trip_preserves_enum_and_named_tuple_types():
    (leaf,) = decode_model(encode_model(Tree((Leaf(),))), Tree).leaves
    assert leaf.kind is Category.ART
    assert leaf.location.longitude == 2


def test_strided_array_decodes_as_contiguous_writeable_aligned_array():
    strided = np.arange(24.0).reshape(4, 6).T[::2]
    decoded = decode_model(encode_model(Tree(array=strided)), Tree).array
    np.testing.assert_array_equal(decoded, strided)
    assert (decoded.flags.c_contiguous, decoded.flags.writeable, decoded.flags.aligned) == (
        True,
    ) * 3


def test_round_trip_preserves_city_predictions():
    city = train_synthetic_city()
    before, after = Guide(city), Guide(decode_model(encode_model(city), City))
    assert after.city.landmarks == city.landmarks
    assert after.predict_next(after.traveller(), "p0") == before.predict_next(
        before.traveller(), "p0"
    )


def test_encoding_is_deterministic_and_differs_for_modified_city():
    content = encode_model(train_synthetic_city())
    assert encode_model(train_synthetic_city.__wrapped__()) == content
    assert encode_model(replace(train_synthetic_city(), time_zone="Asia/Tokyo")) != content


def test_decode_rejects_newer_format_version():
    with use_newer_format():
        content = encode_model(Tree())
    with pytest.raises(UnreadableModelError, match=f"format {get_format_version() + 1}"):
        decode_model(content, Tree)


@pytest.mark.parametrize(
    ("document", "expected_pattern"),
    [
        (b'[{"leaves": [{"count": "many"}]}]', "leaves.0.count"),
        (b'[{"array": "array7"}]', "'array7'"),
        (b'[{"novelty": 1}]', "novelty"),
        (b"[{", "JSON"),
    ],
)
def test_decode_error_names_field_on_schema_violation(document, expected_pattern):
    tensors = safetensors.numpy.load(encode_model(Tree()))
    tensors["document"] = np.frombuffer(document, np.uint8)
    with pytest.raises(UnreadableModelError, match=expected_pattern):
        decode_model(safetensors.numpy.save(tensors), Tree)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        pickle.dumps({}),
        encode_model(Tree())[:-1],
        safetensors.numpy.save({"other": np.ones(1)}),
    ],
    ids=["empty", "pickle", "truncated", "other tensors"],
)
def test_decode_rejects_non_model_content(content):
    with pytest.raises(UnreadableModelError, match="model file"):
        decode_model(content, Tree)

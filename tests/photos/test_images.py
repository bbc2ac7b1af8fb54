import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from beatenpath.optional_dependencies import MissingExtraError
from beatenpath.photos.handcrafted_encoder import HandcraftedEncoder
from beatenpath.photos.image_decoding import UnusableImageError, decode_image
from tests.photos.samples import draw_image, serialise_image

TRANSPOSE = Image.Transpose
# The transform from the upright image to the stored image, per EXIF orientation.
TRANSPOSE_BY_ORIENTATION = {
    2: TRANSPOSE.FLIP_LEFT_RIGHT,
    3: TRANSPOSE.ROTATE_180,
    4: TRANSPOSE.FLIP_TOP_BOTTOM,
    5: TRANSPOSE.TRANSPOSE,
    6: TRANSPOSE.ROTATE_90,
    7: TRANSPOSE.TRANSVERSE,
    8: TRANSPOSE.ROTATE_270,
}


def make_quadrant_image():
    """Return a blue image with a red top-left quadrant; turned.heic stores it rotated."""
    image = Image.new("RGB", (96, 64), "blue")
    image.paste("red", (0, 0, 48, 32))
    return image


def assert_is_quadrant_image(image):
    assert image.size == (96, 64)
    assert np.abs(np.asarray(image, float) - np.asarray(make_quadrant_image(), float)).mean() < 8


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("orientation", TRANSPOSE_BY_ORIENTATION)
def test_decode_image_applies_exif_orientation(image_format, orientation):
    stored = make_quadrant_image().transpose(TRANSPOSE_BY_ORIENTATION[orientation])
    assert_is_quadrant_image(
        decode_image(serialise_image(stored, image_format, orientation=orientation))
    )


def test_decode_image_applies_heic_rotation_once():
    assert_is_quadrant_image(decode_image(Path(__file__).with_name("turned.heic")))


@pytest.mark.parametrize(
    ("mode", "image_format"), [("CMYK", "JPEG"), ("P", "PNG"), ("RGBA", "WEBP")]
)
def test_decode_image_converts_colour_modes_to_rgb(mode, image_format):
    assert_is_quadrant_image(
        decode_image(serialise_image(make_quadrant_image().convert(mode), image_format))
    )


def test_decode_image_rescales_16_bit_greyscale():
    grey = Image.fromarray(np.full((8, 8), 0x8000, dtype=np.uint16))
    assert decode_image(serialise_image(grey, "PNG")).getpixel((0, 0)) == (128, 128, 128)


def test_decode_image_downscales_large_image_and_enforces_max_pixels():
    large = serialise_image(Image.new("RGB", (2000, 1000)))
    assert decode_image(large).size == (512, 256)
    with pytest.raises(UnusableImageError, match="larger than 1 megapixels"):
        decode_image(large, max_pixels=1_000_000)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "not a JPEG"),
        (serialise_image(make_quadrant_image(), "GIF"), "not a JPEG"),
        (serialise_image(draw_image(0))[:2000], "truncated"),
    ],
    ids=["empty", "gif", "truncated"],
)
def test_decode_image_reports_reason_for_unusable_input(content, reason):
    with pytest.raises(UnusableImageError, match=reason):
        decode_image(content)


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.sampled_from(["JPEG", "PNG", "WEBP"]), st.integers(0, 200), st.binary(max_size=8))
def test_decode_image_raises_only_unusable_image_error_on_corrupt_data(
    image_format, offset, corrupt_bytes
):
    content = serialise_image(make_quadrant_image(), image_format)
    try:
        image = decode_image(
            content[:offset] + corrupt_bytes + content[offset + len(corrupt_bytes) :], 100_000
        )
    except UnusableImageError:
        return
    assert image.mode == "RGB"


def test_handcrafted_encoder_ranks_similar_images_nearest():
    encoder = HandcraftedEncoder.fit(draw_image(number) for number in range(4))
    first, second = (
        [encoder.encode(draw_image(landmark_number, seed)) for landmark_number in range(4)]
        for seed in (1, 2)
    )
    assert (np.array(first) @ np.array(second).T).argmax(axis=1).tolist() == [0, 1, 2, 3]
    assert np.linalg.norm(encoder.encode(Image.new("RGB", (1, 1)))) == pytest.approx(1)


def test_import_error_names_install_command_when_extra_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "pi_heif", None)
    monkeypatch.delitem(sys.modules, "beatenpath.photos.image_decoding")
    with pytest.raises(MissingExtraError, match=r"pip install \"\.\[photos\]\""):
        __import__("beatenpath.photos.image_decoding")

"""Synthetic images and embeddings with a distinct pattern per landmark."""

import io
from datetime import datetime
from functools import cache

import numpy as np
from PIL import ExifTags, Image

from beatenpath.guide import Guide
from beatenpath.photos.encoder import EncoderKind, EncoderSpec, normalise_vectors
from beatenpath.photos.index import build_index
from beatenpath.photos.locator import PhotoLocator
from tests.cities import train_synthetic_city

NOON_S = 1_777_636_800
DIMENSION_COUNT = 384
ENCODER_SPEC = EncoderSpec(EncoderKind.DINOV2, "planted")
COLOURS = [(220, 40, 40), (40, 200, 60), (50, 70, 230), (230, 210, 40)]


@cache
def get_guide():
    return Guide(train_synthetic_city())


def get_landmark(landmark_id):
    landmarks = get_guide().city.landmarks
    return landmarks[landmarks.index_by_id[landmark_id]]


def make_noise_vector(seed):
    """Return a random unit vector, nearly orthogonal to those of other seeds."""
    return normalise_vectors(np.random.default_rng([1, seed]).normal(size=DIMENSION_COUNT))


def make_landmark_vector(landmark_number, seed):
    """Return an embedding of landmark `p<landmark_number>`; two seeds differ by about 0.2."""
    prototype = normalise_vectors(
        np.random.default_rng([2, landmark_number]).normal(size=DIMENSION_COUNT)
    )
    return normalise_vectors(
        prototype + 0.5 * make_noise_vector(10_000 + 1000 * landmark_number + seed)
    )


def build_synthetic_index(landmark_numbers=range(12), labelled=True):
    photo_landmarks = [landmark_number for landmark_number in landmark_numbers for _ in range(8)]
    vectors = np.array(
        [
            make_landmark_vector(landmark_number, 500 + row)
            for row, landmark_number in enumerate(photo_landmarks)
        ]
    )
    points = np.array(
        [get_landmark(f"p{landmark_number}").location.point for landmark_number in photo_landmarks]
    )
    return build_index(
        ENCODER_SPEC,
        vectors,
        points,
        [f"p{landmark_number}" if labelled else None for landmark_number in photo_landmarks],
    )


@cache
def get_locator():
    return PhotoLocator(get_guide(), build_synthetic_index())


def draw_image(landmark_number, seed=0):
    """Draw stripes specific to `landmark_number` (0 to 3), or grey noise if it is None."""
    rng = np.random.default_rng([seed, landmark_number or 0])
    if landmark_number is None:
        noise = Image.fromarray(rng.integers(0, 255, (9, 12), dtype=np.uint8))
        return noise.resize((128, 96), Image.Resampling.BICUBIC).convert("RGB")
    y, x = np.mgrid[:96, :128]
    angle = landmark_number * np.pi / 4
    stripes = 0.6 + 0.4 * np.sin((x * np.cos(angle) + y * np.sin(angle)) / 2 + rng.uniform(0, 6))
    pixels = stripes[..., None] * COLOURS[landmark_number] + rng.normal(0, 3, (96, 128, 3))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def serialise_image(
    image, image_format="JPEG", capture_time: datetime | None = None, location=None, orientation=1
):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    if capture_time:
        exif[ExifTags.IFD.Exif] = {
            ExifTags.Base.DateTimeOriginal: f"{capture_time:%Y:%m:%d %H:%M:%S}"
        }
    if location:
        north, east = ((int(degrees), 0, round(degrees % 1 * 3600, 3)) for degrees in location)
        exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: north, 3: "E", 4: east}
    file = io.BytesIO()
    image.save(file, image_format, exif=exif)
    return file.getvalue()


def write_reference_images(directory, images_per_landmark=4, landmark_count=4):
    for landmark_number in range(landmark_count):
        (directory / f"p{landmark_number}").mkdir(parents=True)
        for seed in range(images_per_landmark):
            (directory / f"p{landmark_number}" / f"{seed}.jpg").write_bytes(
                serialise_image(draw_image(landmark_number, 100 + seed))
            )
    return directory

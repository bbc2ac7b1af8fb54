"""Image decoding to the downscaled, upright RGB input of the encoders."""

import io
import warnings
from pathlib import Path

from beatenpath.errors import InputError
from beatenpath.optional_dependencies import require_extra

with require_extra("photos"):
    import pi_heif
    from PIL import Image, ImageOps, UnidentifiedImageError

RgbImage = Image.Image

# Allowlist: untrusted uploads must not reach Pillow's other decoders.
ALLOWED_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF")
# Admits images from 108-megapixel phone cameras.
MAX_PIXELS = 120_000_000
MAX_FILE_BYTES = 200 * 2**20
# Length of the shorter side of the encoders' input.
SIDE_PX = 256

pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
# decode_image enforces max_pixels itself, before decoding.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
# This plugin warns about corrupt EXIF data, which does not affect decoding.
warnings.filterwarnings("ignore", category=UserWarning, module="PIL.TiffImagePlugin")


class UnusableImageError(InputError):
    """An image cannot be used. The message gives the reason but omits the file name."""


def decode_image(source: bytes | Path, max_pixels: int = MAX_PIXELS) -> RgbImage:
    """Decode `source` to upright RGB, with the shorter side at most `SIDE_PX` pixels.

    Raises:
        UnusableImageError: If the format is unsupported, the data is corrupt, or the image exceeds
            `max_pixels` or `MAX_FILE_BYTES`.
    """
    size_error = UnusableImageError(f"image is larger than {max_pixels / 1e6:g} megapixels")
    try:
        if isinstance(source, Path) and source.stat().st_size > MAX_FILE_BYTES:
            raise UnusableImageError(f"file is larger than {MAX_FILE_BYTES >> 20} MiB")
        file = io.BytesIO(source) if isinstance(source, bytes) else source
        with Image.open(file, formats=ALLOWED_FORMATS) as image:
            if image.width * image.height > max_pixels:
                raise size_error
            image.draft("RGB", (SIDE_PX, SIDE_PX))
            ImageOps.exif_transpose(image, in_place=True)
            return _downscale_image(_convert_to_rgb(image))
    except UnusableImageError:
        raise
    except Image.DecompressionBombError:
        raise size_error from None
    except UnidentifiedImageError:
        raise UnusableImageError("not a JPEG, PNG, WebP or HEIC image") from None
    # Decoders raise arbitrary exception types on corrupt data.
    except Exception as error:
        cause = error.strerror if isinstance(error, OSError) else None
        raise UnusableImageError(f"unreadable: {cause or 'corrupt or truncated data'}") from error


def _convert_to_rgb(image: RgbImage) -> RgbImage:
    if image.mode == "I;16":  # convert() would clip 16-bit values to 255.
        image = image.point(lambda value: value / 256)
    return image.convert("RGBA" if image.mode == "P" else "RGB").convert("RGB")


def _downscale_image(image: RgbImage) -> RgbImage:
    scale = SIDE_PX / min(image.size)
    if scale >= 1:
        return image
    size = round(image.width * scale), round(image.height * scale)
    return image.resize(size, Image.Resampling.BICUBIC, reducing_gap=3)

"""Decoding: any picture file, PIL image or array becomes upright RGB bytes."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePath

import numpy as np
from PIL import ExifTags, Image, ImageOps, TiffImagePlugin, UnidentifiedImageError

from sortal.core.data.dataset import Example
from sortal.core.data.depth import Levels, deep_samples, own_levels, to_bytes
from sortal.core.data.sources import Content, ZipMember, read_content
from sortal.core.errors import TOO_LARGE, UnreadableError

MAX_PIXELS = 260_000_000
BACKGROUND = "white"

PICTURE_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .apng .tif .tiff .webp .bmp .dib .gif .pgm .ppm .pbm .pnm "
    ".avif .avifs .heic .heif .hif .jp2 .j2k".split()
)
_UNSUPPORTED = {
    "camera RAW": ".raw .dng .cr2 .cr3 .crw .nef .nrw .arw .srf .sr2 .orf .raf .rw2 .pef .srw .x3f",
    "medical scan": ".dcm .dicom .nii .nrrd .mha .svs .ndpi .czi .nd2",
    "video": ".mp4 .mov .avi .mkv .webm .m4v .mts .mpg .mpeg .wmv .3gp",
    "drawing or document": ".svg .eps .psd .xcf",
    "JPEG XL or HDR": ".jxl .exr .hdr .fits",
}
UNSUPPORTED_SUFFIXES = {
    suffix: kind for kind, suffixes in _UNSUPPORTED.items() for suffix in suffixes.split()
}
# Pillow's other formats are rare in data sets, and some of them run outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "JPEG2000")

# Pillow's own bound would turn away a 200-megapixel phone photo.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


@dataclass(frozen=True)
class Picture:
    pixels: np.ndarray
    """Upright RGB bytes (height, width, 3), perhaps at a reduced size."""
    size: tuple[int, int]
    """The upright width and height before any reduction."""
    header: Image.Image | None
    """The opened file, for its format and tags."""
    levels: Levels
    """The picture's own range of values if it is deeper than eight bits, else empty."""


def refuse_unsupported(name: str) -> None:
    """Go by the suffix: a RAW file opens as a TIFF, and would give its thumbnail."""
    if kind := UNSUPPORTED_SUFFIXES.get(PurePath(name).suffix.lower()):
        raise UnreadableError(f"{kind} files are not supported; export them as JPEG, PNG or TIFF")


def picture_content(example: Example) -> Content:
    if isinstance(example.source, Path | ZipMember | bytes):
        refuse_unsupported(example.name)
    return read_content(example.source)


def decode_picture(
    content: Content, least: int | None = None, levels: Levels | None = None
) -> Picture:
    """Decode the first frame, reduced by whole factors while both sides keep `least` pixels."""
    with _naming_damage():
        header = None if isinstance(content, np.ndarray) else open_picture(content)
        if header is None:
            samples: np.ndarray | None = _as_samples(np.asarray(content))
        else:
            samples = deep_samples(header, content if isinstance(content, bytes) else None)

        own: Levels = {}
        if samples is not None:
            if samples.dtype != np.uint8:
                own = own_levels(samples)
                samples = to_bytes(samples, own, levels or {})
            image = Image.fromarray(samples)
            size = image.size
        elif header is not None:
            size = upright_size(header)
            if least and isinstance(content, bytes):
                header.draft(None, (least, least))
            # Turning copies the picture even where there is nothing to turn.
            is_upright = header.getexif().get(ExifTags.Base.Orientation, 1) == 1
            image = header if is_upright else ImageOps.exif_transpose(header)

        image = _on_background(image)
        if least and (factor := min(image.size) // least) > 1:
            image = image.reduce(factor)
        return Picture(np.asarray(image), size, header, own)


def picture_header(content: Content) -> tuple[tuple[int, int], Image.Image | None]:
    """The upright width and height, and the opened file, without decoding."""
    if isinstance(content, np.ndarray):
        height, width = _as_samples(content).shape[:2]
        return (width, height), None
    header = open_picture(content)
    with _naming_damage():
        return upright_size(header), header


def full_samples(content: Content) -> np.ndarray:
    """Upright samples at full resolution, and at full depth so that they can be scaled later."""
    if isinstance(content, np.ndarray):
        return _as_samples(content)
    with _naming_damage():
        deep = deep_samples(open_picture(content), content if isinstance(content, bytes) else None)
    return decode_picture(content).pixels if deep is None else deep


def open_picture(content: bytes | Image.Image) -> Image.Image:
    """Read the header alone, and refuse what would be misread or is too large."""
    if isinstance(content, Image.Image):
        return content
    if not content:
        raise UnreadableError("the file is empty")
    if content[128:132] == b"DICM":
        refuse_unsupported("scan.dcm")
    with _naming_damage():
        image = Image.open(io.BytesIO(content), formats=_formats_for(content))
        _check_size(*image.size)
        if isinstance(image, TiffImagePlugin.TiffImageFile):
            _check_tiff(image)
        return image


def upright_size(image: Image.Image) -> tuple[int, int]:
    # Pillow turns a TIFF, and its size, as it opens it.
    turned = image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in range(
        5, 9
    )
    return (image.height, image.width) if turned else image.size


def _formats_for(content: bytes) -> tuple[str, ...]:
    if content[4:8] != b"ftyp":
        return _FORMATS
    _register_heif()
    return ("AVIF", "HEIF")


@cache
def _register_heif() -> None:
    import pillow_heif

    pillow_heif.register_heif_opener()


@contextmanager
def _naming_damage() -> Iterator[None]:
    try:
        yield
    except UnreadableError:
        raise
    except Image.DecompressionBombError as error:
        raise _too_large() from error
    except UnidentifiedImageError as error:
        raise UnreadableError(
            "not a picture in a supported format (multispectral TIFF is not one)"
        ) from error
    except Exception as error:  # Pillow's decoders raise a dozen types on damaged files.
        raise UnreadableError(f"the picture is damaged or cut off ({error})") from error


def _too_large() -> UnreadableError:
    return UnreadableError(f"{TOO_LARGE} {MAX_PIXELS // 10**6} megapixels")


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise _too_large()
    if not width * height:
        raise UnreadableError("the picture has no pixels")


def _check_tiff(image: TiffImagePlugin.TiffImageFile) -> None:
    tags = image.tag_v2
    unnamed_band = 0 in tags.get(TiffImagePlugin.EXTRASAMPLES, ())
    if unnamed_band or tags.get(TiffImagePlugin.SAMPLESPERPIXEL, 1) > len(image.getbands()):
        raise UnreadableError("multispectral TIFF is not supported; export three bands as RGB")
    if image.is_animated:
        first_size = image.size
        image.seek(1)
        if image.size == first_size:  # A smaller second page is only a preview.
            raise UnreadableError("multi-page TIFF is not supported; save a file per page")
        image.seek(0)


def _as_samples(array: np.ndarray) -> np.ndarray:
    if array.ndim == 3 and array.shape[0] in (1, 3, 4) and array.shape[2] > 4:
        array = array.transpose(1, 2, 0)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    has_bands = array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)
    if not has_bands or array.dtype.kind not in "buif":
        raise UnreadableError(
            f"an array of {array.dtype} with shape {array.shape} is not a picture; "
            "give numbers of shape (height, width) or (height, width, 3)"
        )
    _check_size(array.shape[1], array.shape[0])
    return array.astype(np.uint8) * 255 if array.dtype == bool else array


def _on_background(image: Image.Image) -> Image.Image:
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    backdrop = Image.new("RGBA", image.size, BACKGROUND)
    return Image.alpha_composite(backdrop, image.convert("RGBA")).convert("RGB")


def shrunk(image: Image.Image, longest: int) -> Image.Image:
    """Never enlarged, and never to nothing, as Pillow's `thumbnail` does to a thin strip."""
    scale = min(1, longest / max(image.size))
    width, height = (max(1, round(side * scale)) for side in image.size)
    return image.resize((width, height), reducing_gap=2)

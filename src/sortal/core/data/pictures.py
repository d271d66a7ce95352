"""Decoding: any picture file, PIL image or array becomes upright RGB bytes."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from sortal.core.data.dataset import Example
from sortal.core.data.depth import Span, is_missing
from sortal.core.data.jpeg import is_padded, with_end_marker
from sortal.core.data.png import deep_colour
from sortal.core.data.profiles import in_srgb
from sortal.core.data.samples import (
    MAX_PIXELS,
    Decoding,
    Meaning,
    Samples,
    array_samples,
    check_size,
    chosen_bands,
    scaled,
    too_large,
    turned,
    with_span,
)
from sortal.core.data.sources import Content, ZipMember, read_content
from sortal.core.errors import UnreadableError

if TYPE_CHECKING:
    from sortal.core.data.tiff import Tiff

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
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "JPEG2000")
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_GDAL_NODATA = 42113
_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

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
    span: Span | None = None
    """Its values, if it is deeper than eight bits."""
    is_off_scale: bool = False
    """Whether the model's scale clips it, or does not say how to read it."""
    valid: np.ndarray | None = None
    """If asked for: booleans at full size, false for transparency and no-data. None for all."""


def refuse_unsupported(name: str) -> None:
    """Go by the suffix: a RAW file opens as a TIFF, and would give its thumbnail."""
    if kind := UNSUPPORTED_SUFFIXES.get(PurePath(name).suffix.lower()):
        raise UnreadableError(f"{kind} files are not supported; export them as JPEG, PNG or TIFF")


def picture_content(example: Example) -> Content:
    if isinstance(example.source, Path | ZipMember | bytes):
        refuse_unsupported(example.name)
    return read_content(example.source)


def decode_picture(
    content: Content,
    least: int | None = None,
    decoding: Decoding | None = None,
    *,
    with_valid: bool = False,
) -> Picture:
    """Decode the first frame, reduced by whole factors while both sides keep `least` pixels."""
    decoding = decoding or Decoding()
    span, is_off_scale = None, False
    with _naming_damage():
        image, size, header = _decode(content, least)
        has_samples = isinstance(image, Samples) or decoding.bands
        stored = chosen_bands(_as_samples(image, header), decoding.bands) if has_samples else image
        valid = _valid(stored, header) if with_valid else None
        if isinstance(samples := stored, Samples):
            profile, values = samples.meaning.profile, np.asarray(samples)
            if samples.dtype != np.uint8:
                values, span, is_off_scale = scaled(samples, decoding)
            image = _as_image(values, is_ink=samples.meaning.layout == "ink")
        else:
            image, profile = samples, samples.info.get("icc_profile")

        if decoding.srgb and profile and image.mode == "CMYK":
            image, profile = in_srgb(image, profile), None
        image = _on_background(image)
        if least and (factor := min(image.size) // least) > 1:
            image = image.reduce(factor)
        if decoding.srgb and profile:
            image = in_srgb(image, profile)
        return Picture(np.asarray(image), size, header, span, is_off_scale, valid)


def _valid(image: Image.Image | Samples, header: Image.Image | None) -> np.ndarray | None:
    if isinstance(image, Samples):
        (colour, alpha), no_data = image.parts(), image.meaning.no_data
    else:
        text = getattr(header, "tag_v2", {}).get(_GDAL_NODATA)
        if text is None and not image.has_transparency_data:
            return None
        values = np.asarray(image.convert("RGBA"))
        colour = np.asarray(image) if image.mode == "P" else values[..., :3]
        alpha, no_data = values[..., 3], None if text is None else float(text)
    valid = np.asarray(~np.atleast_3d(is_missing(colour, no_data)).all(axis=2))
    valid &= True if alpha is None else alpha > 0
    return None if valid.all() else valid


def picture_header(content: Content) -> tuple[tuple[int, int], Image.Image | None]:
    """The upright width and height, and the opened file, without decoding."""
    with _naming_damage():
        if isinstance(content, np.ndarray):
            height, width = array_samples(content).shape[:2]
            return (width, height), None
        if tiff := _as_tiff(content):
            return tiff.size, tiff.header()
        header = _open(content)
        return _upright_size(header), header


def full_samples(content: Content) -> Samples:
    """At full resolution and depth, with every band, so that any model can read their tiles."""
    with _naming_damage():
        image, _, header = _decode(content, None)
        return with_span(_as_samples(image, header))


def stored_picture(content: Content) -> tuple[Image.Image | Samples, Image.Image | None]:
    """Upright, with its values and its mode as they were saved; and the opened file."""
    with _naming_damage():
        image, _, header = _decode(content, None)
        return image, header


def orientation(header: Image.Image) -> int:
    """The EXIF orientation that is still to be applied; 1 for upright."""
    if header.format == "TIFF":  # Pillow turns a TIFF, and its size, as it opens it.
        return 1
    if header.format == "PNG" and "exif" not in header.info:
        header.load()  # Its EXIF may follow the pixels, and damage to those must not be hidden.
    with suppress(Exception):  # Broken EXIF is common, and no reason to lose the picture.
        if (found := header.getexif().get(ExifTags.Base.Orientation)) in _TRANSPOSES:
            return int(found)
    return 1


def _decode(
    content: Content, least: int | None
) -> tuple[Image.Image | Samples, tuple[int, int], Image.Image | None]:
    """The upright picture, its size before any reduction, and its header."""
    if isinstance(content, np.ndarray):
        samples = array_samples(content)
        return samples, (samples.shape[1], samples.shape[0]), None
    if tiff := _as_tiff(content):
        return tiff.image() if tiff.is_ordinary else tiff.samples(), tiff.size, tiff.header()

    header = _open(content)
    size, turn = _upright_size(header), orientation(header)
    deep = deep_colour(header, content) if isinstance(content, bytes) else None
    if header.mode.startswith("I") or header.mode == "F":
        deep = np.asarray(header)
    if deep is not None:
        has_alpha = deep.ndim == 3 and deep.shape[2] != 3
        meaning = Meaning("photo", has_alpha, profile=header.info.get("icc_profile"))
        return Samples(turned(deep, turn), meaning), size, header

    image = _loaded(header, content, least)
    return image.transpose(_TRANSPOSES[turn]) if turn > 1 else image, size, header


def _loaded(image: Image.Image, content: bytes | Image.Image, least: int | None) -> Image.Image:
    if not isinstance(content, bytes) or image.format not in ("JPEG", "MPO"):
        image.load()
        return image
    if not is_padded(content):
        with suppress(OSError):
            return _drafted(image, least)
    return _drafted(_open(with_end_marker(content)), least)


def _drafted(image: Image.Image, least: int | None) -> Image.Image:
    if least:
        image.draft(None, (least, least))
    image.load()
    return image


def _as_samples(image: Image.Image | Samples, header: Image.Image | None) -> Samples:
    if isinstance(image, Samples):
        return image
    profile = image.info.get("icc_profile")
    if image.mode == "CMYK" and profile:
        return Samples(np.asarray(image), Meaning("ink", profile=profile))
    if header is not None and header.format == "TIFF" and image.mode in ("RGB", "RGBA", "LA"):
        return Samples(np.asarray(image), Meaning("colour", image.mode != "RGB", profile=profile))
    return Samples(np.asarray(_on_background(image)), Meaning("photo", profile=profile))


def _as_image(values: np.ndarray, *, is_ink: bool) -> Image.Image:
    if is_ink:
        return Image.frombytes("CMYK", (values.shape[1], values.shape[0]), values.tobytes())
    return Image.fromarray(values[..., 0] if values.shape[2:] == (1,) else values)


def _as_tiff(content: bytes | Image.Image) -> "Tiff | None":
    if not isinstance(content, bytes) or not content.startswith(_TIFF_STARTS):
        return None
    _refuse_dicom(content)
    from sortal.core.data.tiff import Tiff  # tifffile is slow to load.

    return Tiff(content)


def _open(content: bytes | Image.Image) -> Image.Image:
    """Read the header alone, and refuse what is too large."""
    if isinstance(content, Image.Image):
        return content
    if not content:
        raise UnreadableError("the file is empty")
    _refuse_dicom(content)
    image = Image.open(io.BytesIO(content), formats=_formats_for(content))
    check_size(*image.size)
    return image


def _refuse_dicom(content: bytes) -> None:
    if content[128:132] == b"DICM":
        refuse_unsupported("scan.dcm")


def _upright_size(image: Image.Image) -> tuple[int, int]:
    return (image.height, image.width) if orientation(image) > 4 else image.size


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
        raise too_large() from error
    except UnidentifiedImageError as error:
        raise UnreadableError("not a picture in a supported format") from error
    except Exception as error:  # Pillow's decoders raise a dozen types on damaged files.
        raise UnreadableError(f"the picture is damaged or cut off ({error})") from error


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

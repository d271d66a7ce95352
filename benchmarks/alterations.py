"""The ways in which people and export tools make a near copy of a picture."""

import io

from PIL import Image, ImageEnhance, ImageOps


def resized(image, random):
    factor = random.uniform(0.5, 1.5)
    return image.resize((round(image.width * factor), round(image.height * factor)))


def recompressed(image, random):
    saved = io.BytesIO()
    image.save(saved, "JPEG", quality=int(random.integers(30, 70)))
    return Image.open(saved)


def mirrored(image, random):
    return ImageOps.mirror(image)


def quarter_turned(image, random):
    return image.rotate(90 * int(random.integers(1, 4)), expand=True)


def brightened(image, random):
    return ImageEnhance.Brightness(image).enhance(random.uniform(1.15, 1.4))


def cropped(image, random):
    left, top = random.uniform(0, 0.2, 2) * image.size
    return image.crop((left, top, left + 0.8 * image.width, top + 0.8 * image.height))


def turned(image, random):
    return image.rotate(random.uniform(5, 15) * random.choice([-1, 1]), Image.Resampling.BICUBIC)


def recoloured(image, random):
    return ImageEnhance.Contrast(ImageEnhance.Color(image).enhance(0.3)).enhance(1.3)


ALTERATIONS = {
    alter.__name__: alter
    for alter in (
        resized,
        recompressed,
        mirrored,
        quarter_turned,
        brightened,
        cropped,
        turned,
        recoloured,
    )
}

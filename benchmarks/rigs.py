"""Made-up sets of different things that share a rig, a pattern, a backdrop or a form."""

import string

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

SIDE = 240


def _blotches(random, cells, strength):
    small = Image.fromarray(random.normal(0, strength, (cells, cells)).astype("f4"))
    return np.asarray(small.resize((SIDE, SIDE), Image.Resampling.BICUBIC))


def _picture(values):
    return Image.fromarray(values.clip(0, 255).astype("u1"))


def parts(random, count):
    """Faintly mottled plates behind three dark bars."""
    for _ in range(count):
        plate = random.uniform(90, 170) + _blotches(random, 40, 5)
        plate[38:44] = plate[118:124] = plate[198:204] = 30
        plate[:6] = plate[-6:] = plate[:, :6] = plate[:, -6:] = 30
        yield _picture(plate).filter(ImageFilter.GaussianBlur(1))


def several_rigs(random, count):
    """Plates in four perforated holders, which shake by a few pixels."""
    holders = [_blotches(random, cells, 1) > 0.4 for cells in (8, 12, 18, 26)]
    for number in range(count):
        holder = np.roll(holders[number % 4], random.integers(-4, 5, 2), (0, 1))
        plate = np.where(holder, 40, random.uniform(120, 180) + _blotches(random, 50, 7))
        yield _picture(plate + random.normal(0, 2, plate.shape)).filter(ImageFilter.GaussianBlur(1))


def _waves(random):
    down, across = np.indices((SIDE, SIDE))
    angle, period = random.uniform(0, np.pi), random.uniform(14, 60)
    for turn in (angle, angle + np.pi / 2):
        along = down * np.cos(turn) + across * np.sin(turn)
        yield np.sin(2 * np.pi * along / period + random.uniform(0, 2 * np.pi))


def stripes(random, count):
    for number in range(count):
        wave, _ = _waves(random)
        wave = np.sign(wave) if number % 2 else wave
        yield _picture(128 + random.uniform(40, 100) * wave + random.normal(0, 8, wave.shape))


def chequers(random, count):
    for number in range(count):
        board = np.sign(np.multiply(*_waves(random)))
        noise = random.normal(0, 8 * (number % 2), board.shape)
        yield _picture(128 + random.uniform(40, 100) * board + noise)


def camera_trap(random, count):
    """Three fixed views in changing light. Every second frame holds an animal."""
    views = [sum(_blotches(random, cells, 18) for cells in (6, 20, 60, 120)) for _ in range(3)]
    down, across = np.indices((SIDE, SIDE))
    for number in range(count):
        frame = 120 + views[number % 3]
        if number % 2:
            (y, x), (height, width) = random.uniform(40, 200, 2), random.uniform(14, 36, 2)
            body = ((down - y) / height) ** 2 + ((across - x) / width) ** 2 < 1
            frame = np.where(body, random.uniform(50, 190) + _blotches(random, 40, 15), frame)
        yield _picture(frame * random.uniform(0.7, 1.2) + random.normal(0, 4, frame.shape))


def forms(random, count):
    """One printed form, filled in differently and scanned a little askew."""
    font, letters = ImageFont.load_default(17), list(string.ascii_lowercase + "    ")
    for _ in range(count):
        page = Image.new("L", (420, 560), 245)
        draw = ImageDraw.Draw(page)
        draw.text((40, 25), "APPLICATION FOR A PERMIT", 20, ImageFont.load_default(26))
        for line, top in enumerate(range(80, 520, 44)):
            draw.rectangle((30, top, 390, top + 44), outline=20, width=2)
            draw.text((38, top + 12), f"Question {line + 1}:", 20, font)
            answer = "".join(random.choice(letters, random.integers(4, 22)))
            draw.text((160, top + 12), answer, 60, font)
        shift = tuple(random.uniform(-5, 5, 2))
        yield page.rotate(
            random.uniform(-1, 1), Image.Resampling.BICUBIC, translate=shift, fillcolor=245
        )


RIGS = {
    make.__name__: make for make in (parts, several_rigs, stripes, chequers, camera_trap, forms)
}

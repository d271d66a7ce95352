"""Training the layers of `head_graph` in NumPy, by Adam on a few windows at a time."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from sortal.core.scoring.targets import ONE_LABEL
from sortal.domains.maps.head_graph import CELLS, COLOUR_WIDTH, REACHES, Layer, Layers
from sortal.domains.maps.samples import Sample

PATCH_UNITS = 48
DROPOUT = 0.5
_BLOCK = 16
"""Tokens' values are dropped so many at a time, which makes a step cheaper too."""
RATES = (0.25, 1, 4, 3, 3)
"""By layer, of the learning rate. The fewer its inputs, the faster a layer may learn."""


class Network:
    """The layers, on inputs that are standardised as these samples are."""

    def __init__(self, samples: Sequence[Sample], classes: int, random: np.random.Generator):
        some = samples[:: max(1, len(samples) // 40)]
        tokens = np.concatenate([_flat(one)[::3] for one in some]).astype(np.float32)
        self._token_mean, self._token_gain = tokens.mean(axis=0), 1 / (tokens.std(axis=0) + 2)
        colours = np.concatenate([one.colours for one in some])
        self._colour_mean = colours.mean(axis=0)
        centred = colours - self._colour_mean
        # Whitened, since classes differ in small steps between values that vary together.
        spreads, axes = np.linalg.eigh(centred.T @ centred / len(centred))
        self._whitening = (axes / np.sqrt(spreads.clip(0) + 1)).astype(np.float32)

        # ONNX Runtime is twice as fast with fewer than 16 inputs and with units in sixteens.
        self._code, units = (
            (6, 16) if classes <= 4 else (min(32, classes + 4), 32 + classes // 16 * 16)
        )
        shapes = [
            (tokens.shape[1], PATCH_UNITS),
            ((1 + len(REACHES)) * PATCH_UNITS, CELLS**2 * self._code),
            (self._code + COLOUR_WIDTH, units),
            (units, units),
            (units, classes),
        ]
        matrices = [random.standard_normal(one, np.float32) / one[0] ** 0.5 for one in shapes]
        matrices[0] *= 0.3
        matrices[1] = np.tile(matrices[1][:, : self._code], CELLS**2)
        self._own = Layers(*(Layer(one, np.zeros(one.shape[1], np.float32)) for one in matrices))
        self._values = [values for layer in self._own for values in layer]
        self._moments = [np.zeros((2, *one.shape), np.float32) for one in self._values]
        self._random, self._steps, self._offsets = random, 0, np.zeros(classes)

    def layers(self) -> Layers:
        """For tokens and colours as they come."""
        patch, codes, first, second, scores = self._own
        matrix = patch.matrix * self._token_gain[:, None]
        by_colour = self._whitening @ first.matrix[self._code :]
        return Layers(
            Layer(matrix, patch.bias - self._token_mean @ matrix),
            codes,
            Layer(
                np.r_[first.matrix[: self._code], by_colour],
                first.bias - self._colour_mean @ by_colour,
            ),
            second,
            scores,
        )

    def shift(self, offsets: np.ndarray) -> None:
        """Add these to the classes' scores, in place of any earlier ones."""
        self._own.scores.bias[:] += offsets - self._offsets
        self._offsets = offsets

    def scores(self, samples: Sequence[Sample]) -> np.ndarray:
        """(pixels, classes)."""
        every = np.arange(len(self._token_gain))
        return np.concatenate([self._forward([one], every)[-1] for one in samples])

    def _kept(self, dropout: float) -> np.ndarray:
        """The tokens' columns that a step uses."""
        blocks = np.arange(len(self._token_gain)).reshape(-1, _BLOCK)
        drawn = self._random.permutation(len(blocks))[: round((1 - dropout) * len(blocks))]
        return blocks[np.sort(drawn)].ravel()

    def _gain(self, kept: np.ndarray) -> np.ndarray:
        return self._token_gain[kept, None] * (len(self._token_gain) / len(kept))

    def _forward(self, batch: Sequence[Sample], kept: np.ndarray) -> list[np.ndarray]:
        """Each layer's input, and then the scores."""
        patch, codes, first, second, scores = self._own
        tokens = np.concatenate([_flat(one) for one in batch])
        tokens = tokens.view(f"V{_BLOCK}").take(kept[::_BLOCK] // _BLOCK, axis=1).view(np.int8)
        tokens = tokens.astype(np.float32)
        matrix = patch.matrix[kept] * self._gain(kept)
        hidden = np.maximum(tokens @ matrix + (patch.bias - self._token_mean[kept] @ matrix), 0)
        parts = zip(batch, _by_window(hidden, batch), strict=True)
        around = [np.hstack(_surroundings(one) @ part) for one, part in parts]
        both = np.hstack([hidden, np.concatenate(around)])
        coded = [
            one.places @ part.reshape(-1, self._code)
            for one, part in zip(
                batch, _by_window(both @ codes.matrix + codes.bias, batch), strict=True
            )
        ]
        colours = np.concatenate([one.colours for one in batch]) - self._colour_mean
        values = [tokens, both, np.hstack([np.concatenate(coded), colours @ self._whitening])]
        for layer in (first, second):
            values.append(np.maximum(values[-1] @ layer.matrix + layer.bias, 0))
        return [*values, values[-1] @ scores.matrix + scores.bias]

    def gradients(
        self, batch: Sequence[Sample], weights: np.ndarray, dropout: float
    ) -> list[np.ndarray]:
        """Of the pixels' weighted log loss, for each layer's matrix and bias."""
        *inputs, scores = self._forward(batch, kept := self._kept(dropout))
        slope = ONE_LABEL.probabilities(np.asfortranarray(scores))
        slope[np.arange(len(slope)), np.concatenate([one.labels for one in batch])] -= 1
        slopes = [slope * weights[:, None]]
        for place in (4, 3):
            slopes.append(slopes[-1] @ self._own[place].matrix.T * (inputs[place] > 0))
        by_pixel = slopes[-1] @ self._own.first.matrix[: self._code].T
        parts = np.split(by_pixel, np.cumsum([len(one.labels) for one in batch[:-1]]))
        by_cell = np.concatenate([one.places.T @ p for one, p in zip(batch, parts, strict=True)])
        slopes.append(by_cell.reshape(-1, CELLS**2 * self._code))
        by_input = (slopes[-1] @ self._own.codes.matrix.T).reshape(len(inputs[1]), -1, PATCH_UNITS)
        own, parts = by_input[:, 0], _by_window(by_input[:, 1:], batch)
        spread = [
            (_surroundings(one).mT @ part.swapaxes(0, 1)).sum(axis=0)
            for one, part in zip(batch, parts, strict=True)
        ]
        slopes.append((own + np.concatenate(spread)) * (inputs[1][:, :PATCH_UNITS] > 0))
        found = []
        for given, slope in zip(inputs, reversed(slopes), strict=True):
            found += [given.T @ slope, np.ones(len(slope), np.float32) @ slope]
        by_token = np.zeros_like(self._own.patch.matrix)
        by_token[kept] = (found[0] - np.outer(self._token_mean[kept], found[1])) * self._gain(kept)
        return [by_token, *found[1:]]

    def step(self, batch: Sequence[Sample], weights: np.ndarray, rate: float) -> None:
        self._steps += 1
        rate *= (1 - 0.99**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        for place, gradient in enumerate(self.gradients(batch, weights, DROPOUT)):
            values, (mean, square) = self._values[place], self._moments[place]
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            values -= rate * RATES[place // 2] * mean / (np.sqrt(square) + 1e-8)


def _flat(sample: Sample) -> np.ndarray:
    return sample.encoded.tokens.reshape(-1, sample.encoded.tokens.shape[2])


def _by_window(by_patch: np.ndarray, batch: Sequence[Sample]) -> list[np.ndarray]:
    return np.split(by_patch, np.cumsum([len(_flat(one)) for one in batch[:-1]]))


def _surroundings(sample: Sample) -> np.ndarray:
    return _averaging(*sample.encoded.tokens.shape[:2], REACHES)


@lru_cache(32)
def _averaging(rows: int, columns: int, reaches: tuple[int, ...]) -> np.ndarray:
    """(reaches, patches, patches): the matrices that average each patch with those around it."""

    def along(length: int, reach: int) -> np.ndarray:
        band = abs(np.arange(length) - np.arange(length)[:, None]) <= reach
        return np.asarray(band / band.sum(axis=1, keepdims=True), np.float32)

    return np.array([np.kron(along(rows, reach), along(columns, reach)) for reach in reaches])

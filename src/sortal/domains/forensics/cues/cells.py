"""The 8 × 8 cells that JPEG works in, and that every map of traces has one value for."""

import numpy as np
from scipy import fft, ndimage

CELL = 8
DCT = fft.dct(np.eye(CELL, dtype=np.float32), axis=0, norm="ortho")
_DCT_2D = np.kron(DCT, DCT).T


def luma(pixels: np.ndarray) -> np.ndarray:
    """JPEG's brightness channel, without rounding."""
    red, green, blue = np.moveaxis(pixels, -1, 0)
    return np.asarray(
        red * np.float32(0.299) + green * np.float32(0.587) + blue * np.float32(0.114)
    )


def cells_of(plane: np.ndarray, origin: tuple[int, int] = (0, 0)) -> np.ndarray:
    """(rows, columns, 64). Every origin gives as many cells, by mirroring past the far edges."""
    rows, columns = plane.shape[0] // CELL, plane.shape[1] // CELL
    part = plane[origin[0] :, origin[1] :][: rows * CELL, : columns * CELL]
    lacking = (0, rows * CELL - part.shape[0]), (0, columns * CELL - part.shape[1])
    whole = np.pad(part, lacking, "reflect") if np.any(lacking) else part
    return whole.reshape(rows, CELL, columns, CELL).swapaxes(1, 2).reshape(rows, columns, -1)


def spectra(plane: np.ndarray, origin: tuple[int, int] = (0, 0)) -> np.ndarray:
    """Each cell's DCT coefficients, row by row."""
    cells = cells_of(plane, origin)
    return np.asarray(cells.reshape(-1, CELL**2) @ _DCT_2D).reshape(cells.shape)


def cell_means(plane: np.ndarray) -> np.ndarray:
    rows, columns = plane.shape[0] // CELL, plane.shape[1] // CELL
    strips = plane[: rows * CELL, : columns * CELL].reshape(rows, CELL, -1)
    sums = strips.sum(axis=1, dtype=np.float32).reshape(rows, columns, CELL)
    return np.asarray(sums @ np.full(CELL, CELL**-2, dtype=np.float32))


def clipped_cells(pixels: np.ndarray) -> np.ndarray:
    """Where a channel reaches 0 or 255, noise and earlier compression leave no true trace."""
    at_limit = (pixels + np.uint8(1)) < 2
    return cell_means(at_limit[..., 0] | at_limit[..., 1] | at_limit[..., 2])


def smooth(values: np.ndarray, cells: float) -> np.ndarray:
    """A Gaussian mean over the first two axes."""
    return np.asarray(
        ndimage.gaussian_filter(values, cells, output=np.float32, truncate=2.5, axes=(0, 1))
    )


def peak_of(values: np.ndarray) -> tuple[int, int]:
    row, column = np.unravel_index(values.argmax(), values.shape)
    return int(row), int(column)

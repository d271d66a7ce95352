"""How well a map finds the pixels that a mask marks."""

import numpy as np
from PIL import Image

from sortal.core.scoring.metrics import share_below

PIXEL_METRICS = {"pixel_f1": "F1", "pixel_iou": "IoU", "pixel_auc": "AUC"}


def pixel_scores(chances: np.ndarray, mask: np.ndarray) -> tuple[float, float, float]:
    """F1 and IoU at a half, and AUC. The map is stretched to the mask, which has both values."""
    image = Image.fromarray(chances.astype(np.float32))
    stretched = np.asarray(image.resize(mask.shape[::-1], Image.Resampling.BILINEAR))
    both, either = ((stretched > 0.5) & mask).sum(), ((stretched > 0.5) | mask).sum()
    auc = share_below(stretched[~mask], stretched[mask]).mean()
    return 2 * both / (both + either), both / either, float(auc)

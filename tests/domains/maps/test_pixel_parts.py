"""The mathematics of windows, regions, the head and the scores."""

from dataclasses import replace

import numpy as np
import pytest
from fields import field
from scipy import ndimage

from sortal.core.data.samples import Decoding
from sortal.core.scoring.pixels import measure_pixels
from sortal.core.scoring.targets import ONE_LABEL
from sortal.domains.maps.backbone import TOKEN_WIDTH, Encoded
from sortal.domains.maps.class_map import ClassMap
from sortal.domains.maps.descent import Network
from sortal.domains.maps.head import PixelHead, train
from sortal.domains.maps.judging import confusion_of
from sortal.domains.maps.rasters import ArrayTruth, PictureRaster
from sortal.domains.maps.samples import _places, sample_window
from sortal.domains.maps.windows import Grid, View


def window(seed, labelled=slice(None)):
    random, (pixels, values) = np.random.default_rng(seed), field(seed, (70, 50))
    encoded = Encoded(random.integers(-40, 40, (4, 5, TOKEN_WIDTH), np.int8), np.ones(1))
    labels = np.full_like(values, 255)
    labels[labelled] = values[labelled]
    return pixels, sample_window(encoded, pixels, labels, 14, random)


@pytest.mark.parametrize("scale", [1, 0.6, 1.5])
def test_windows_join_without_seams(scale):
    pixels, values = field(0, (430, 317))
    raster, truth = PictureRaster(pixels, Decoding()), ArrayTruth(values)
    grid = Grid(raster.size, View(scale, 7))
    answers = (np.float32(grid.read(truth, box) == np.c_[:3][..., None]) for box in grid.boxes)
    joined = np.asarray(ClassMap.of(grid.strips(answers, raster), "abc"))
    assert len(grid.boxes) > 4
    assert (joined == values).mean() >= (1 if scale == 1 else 0.96)


def test_a_window_that_disagrees_fades_into_the_next():
    raster = PictureRaster(np.zeros((20, 210, 3), np.uint8), Decoding())
    grid = Grid(raster.size, View(1, 7))
    answers = [
        np.float32(sure)[:, None, None] * np.ones((20, 112), "f") for sure in ([1, 0], [0, 1])
    ]
    ((row, *_),) = grid.strips(answers, raster)
    assert row.tolist() == [0] * 105 + [1] * 105


def test_regions_across_strips_are_scipys():
    values = np.random.default_rng(0).choice(np.uint8([0, 1, 255]), (41, 30), p=[0.55, 0.35, 0.1])
    expected = [
        (name, int((numbers == place).sum()), (xs.start, ys.start, xs.stop, ys.stop))
        for value, name in enumerate("ab")
        for numbers in [ndimage.label(values == value)[0]]
        for place, (ys, xs) in enumerate(ndimage.find_objects(numbers), 1)
    ]
    class_map = ClassMap.of(np.split(values, [1, 9, 10, 25]), "ab")
    assert sorted(class_map.regions(least=1)) == sorted(expected)
    assert sorted(class_map.regions(least=5)) == sorted(one for one in expected if one[1] >= 5)


def test_the_graph_computes_what_was_trained():
    network = train([window(seed)[1] for seed in range(3)], 3, 20, 0)
    pixels, sample = window(0, np.s_[:7])  # Few enough for all to be kept, in order.
    sample = replace(sample, places=_places(*np.divmod(np.arange(490), 70), (50, 70), (4, 5)))
    in_graph = PixelHead(network.layers()).mapper()(sample.encoded, pixels)[:, :7].reshape(3, -1).T
    np.testing.assert_allclose(
        in_graph, ONE_LABEL.probabilities(network.scores([sample])), atol=1e-4
    )


def test_gradients_are_those_of_the_loss():
    batch, random = [window(seed)[1] for seed in range(2)], np.random.default_rng(0)
    network, labels = Network(batch, 3, random), np.concatenate([one.labels for one in batch])

    def loss():
        chances = ONE_LABEL.probabilities(network.scores(batch).astype(float))
        return -np.log(chances[np.arange(len(labels)), labels]).mean()

    gradients = network.gradients(batch, np.full(len(labels), 1 / len(labels), "f"), 0)
    for values, gradient in zip(network._values, gradients, strict=True):
        step = 1e-3 * gradient / np.linalg.norm(gradient)
        values += step
        above = loss()
        values -= 2 * step
        assert (above - loss()) / 2e-3 == pytest.approx(np.linalg.norm(gradient), rel=0.05)
        values += step


def test_a_sample_stands_for_all_labelled_pixels():
    sample = window(1)[1]
    true = np.bincount(field(1, (70, 50))[1].ravel())
    assert np.bincount(sample.labels, sample.weights) == pytest.approx(true, rel=0.25)
    assert window(1, np.s_[:0])[1] is None


def test_scores_leave_out_pixels_without_label_or_data():
    truth, answers = np.uint8([[0, 0, 0, 1, 1, 255, 1]]), np.uint8([[0, 0, 1, 1, 1, 0, 255]])
    confusion = confusion_of(ClassMap.of([answers], "abc"), ArrayTruth(truth))
    assert confusion.tolist() == [[2, 1, 0], [0, 2, 0], [0, 0, 0]]
    counts = np.array([[np.diag(confusion), confusion.sum(1), confusion.sum(0)]] * 4)
    scores = measure_pixels(counts, np.arange(4))
    values = {name: one.value for name, one in scores.overall.items()}
    assert values == pytest.approx(
        {"mean_iou": 2 / 3, "mean_dice": 0.8, "pixel_accuracy": 0.8, "cover_error": 0.4 / 3}
    )
    assert scores.baseline == 0.3
    assert scores.overall["mean_iou"].low < 2 / 3 < scores.overall["mean_iou"].high


def test_intervals_over_pictures_cover_the_truth():
    random, covered = np.random.default_rng(0), []
    for _ in range(60):
        missed = random.integers(400, size=12)  # Of 1,000 pixels of the first class.
        hits = np.c_[1000 - missed, np.full(12, 1000)]
        counts = np.stack([hits, np.full((12, 2), 1000), hits + np.outer(missed, [0, 1])], axis=1)
        _, low, high = measure_pixels(counts, np.arange(12)).per_class["iou"][0]
        covered.append(low < 0.8 < high < low + 0.25)
    assert np.mean(covered) >= 0.9

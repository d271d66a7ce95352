import numpy as np

from sortal.core.scoring.paired import LEVEL, holm_correction, paired_difference


def test_a_corrected_interval_leaves_out_zero_exactly_when_the_corrected_p_is_low():
    random, rows = np.random.default_rng(0), np.arange(200)
    overturned = upheld = 0
    for _ in range(100):
        base, *others = (random.random((2, 200)) < share for share in (0.7, 0.6, 0.75, 0.8, 0.82))
        plain = [paired_difference(one, base, rows, rows % 5, stochastic=True) for one in others]
        for before, after in zip(plain, holm_correction(plain), strict=True):
            assert (after.p < LEVEL) == (not after.low <= 0 <= after.high)
            assert after.low <= before.low < before.high <= after.high
            overturned += before.p < LEVEL <= after.p
            upheld += after.p < LEVEL
    assert min(overturned, upheld) > 10

import numpy as np
import pytest
from laying_out import lay, read

from sortal import SortalError


def test_a_file_for_each_channel(tmp_path):
    samples = np.random.default_rng(0).normal(size=(3, 2, 16))
    lay(tmp_path, **{"activity_labels.txt": "1 WALKING\n2 SITTING\n"})
    for part in ("train", "test"):
        texts = {
            f"y_{part}.txt": "1\n2\n1\n",
            f"subject_{part}.txt": "4\n4\n5\n",
            f"X_{part}.txt": "1 2",
        }
        (lay(tmp_path / part, **texts) / "signals").mkdir()
        for index, axis in enumerate("xy"):
            np.savetxt(tmp_path / part / f"signals/acc_{axis}_{part}.txt", samples[:, index])
    dataset = read(tmp_path)
    last = dataset.examples[-1]
    assert (last.part, last.labels, last.columns) == ("test", ("WALKING",), {"subject": "5"})
    assert (last.source.channels, dataset.group_columns) == (("acc_x", "acc_y"), ("subject",))
    np.testing.assert_allclose(last.source.samples, samples[2], atol=1e-6)
    assert set(dataset.account.left_out) == {"train/X_train.txt", "test/X_test.txt"}
    with pytest.raises(SortalError, match="each of the 2 labels"):
        read(lay(tmp_path, **{"test/y_test.txt": "1\n2\n"}))

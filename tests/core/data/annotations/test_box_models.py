import pytest
from exports import OTHER, RED, write
from helpers import texture

import sortal
from sortal.core.data.dataset import BOX_COLUMNS

pytestmark = pytest.mark.slow
TWO = "1 0.25 0.3 0.3 0.4\n0 0.7 0.7 0.4 0.4\n"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root = tmp_path_factory.mktemp("boxes")
    data = write(root / "data", {"classes.txt": "soil\nred", "bare.png": 1})
    for number in range(10):
        image = texture(number, (100, 60))
        image.paste(texture(99 + number, (30, 24), tint=(250, 20, 20)), RED[:2])
        image.save(data / f"{number}.png")
        write(data, {f"{number}.txt": TWO})
    return data, sortal.train(data, out=root / "run", settings={"size": 56})


def test_an_export_gets_an_answer_for_each_box(trained):
    data, run = trained
    answers = list(sortal.predict(run.model, data))
    found = [(one.label, tuple(one.details[side] for side in BOX_COLUMNS)) for one in answers[:2]]
    assert found == [("red", RED), ("soil", OTHER)]
    assert len(answers) == 21
    assert "no box" in answers[-1].error


def test_a_lone_picture_is_one_crop_and_the_user_is_told(trained, cli):
    data, run = trained
    assert len(sortal.predict(run.model, data / "0.png")) == 1
    assert "does not find things" in str(cli("predict", run.model.path, data / "0.png"))


def test_evaluate_scores_the_boxes(trained, tmp_path):
    data = write(tmp_path / "new", {"a.png": 1, "a.txt": TWO, "classes.txt": "soil\nred"})
    run = sortal.evaluate(trained[1].model, data, out=tmp_path / "run")
    assert "2 crops" in str(run)
    assert "will name a crop" in str(run)

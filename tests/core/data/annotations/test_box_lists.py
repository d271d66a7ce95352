from exports import OTHER, RED, boxes, causes, read


def test_coordinates_are_no_labels(tmp_path):
    lines = "a 1.png 10,6,40,30,1 50,30,90,54,2\nb.png\nc.png 10,6,40"
    texts = {"train/_annotations.txt": lines, "train/_classes.txt": "soil\nweed\ncrop"}
    dataset = read(tmp_path, texts | {f"train/{name}.png": 1 for name in ("a 1", "b", "c")})
    assert boxes(dataset) == [("train/a 1.png", "weed", RED), ("train/a 1.png", "crop", OTHER)]
    assert "malformed" in causes(dataset)[0]
    assert dataset.account.left_out["train/b.png"] == "nothing is drawn on it"

from exports import RED, boxes, causes, read


def test_boxes_go_by_their_middle(tmp_path):
    weed = {"label": "weed", "coordinates": {"x": 25, "y": 18, "width": 30, "height": 24}}
    records = [
        {"image": "a.png", "annotations": [weed, {"label": "crop"}]},
        {"image": "b.png", "annotations": []},
    ]
    dataset = read(tmp_path, {"_annotations.json": records, "a.png": 1, "b.png": 1})
    assert boxes(dataset) == [("a.png", "weed", RED)]
    assert len(causes(dataset)) == 1
    assert dataset.account.left_out == {"b.png": "nothing is drawn on it"}

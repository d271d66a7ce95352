from exports import RED, boxes, read

POSE = "1.65 1.67 3.64 -0.65 1.71 46.70 -1.59"


def test_boxes_beside_calibrations_and_unlabelled_namesakes(tmp_path):
    lines = f"Car 0.00 0 -1.58 10.1 6 40 30 {POSE}\nDontCare -1 -1 -10 50 30 90 54 {POSE}"
    files = {"training/label_2/0.txt": lines, "training/calib/0.txt": "P0: 7.07e+02 0 1"}
    dataset = read(tmp_path, files | {"training/image_2/0.png": 1, "testing/image_2/0.png": 1})
    assert boxes(dataset) == [("training/image_2/0.png", "Car", RED)]
    assert set(dataset.account.left_out) == {"training/calib/0.txt", "testing/image_2/0.png"}
    assert "1 crowd region" in " ".join(dataset.notes)

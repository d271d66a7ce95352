"""Print a model file's label for each picture, with ONNX Runtime and Pillow alone."""

import json
import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from PIL import Image

session = onnxruntime.InferenceSession(sys.argv[1])
classes = json.loads(session.get_modelmeta().custom_metadata_map["sortal"])["classes"]
for path in sys.argv[2:]:
    pixels = np.asarray(Image.open(path).convert("RGB"))
    print(classes[session.run(["probabilities"], {"picture": pixels})[0].argmax()])

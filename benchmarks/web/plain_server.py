"""A plain FastAPI endpoint around DINOv2-S in timm, on loopback. Its argument is the port."""

import io
import sys

import timm
import torch
import uvicorn
from fastapi import FastAPI, UploadFile
from PIL import Image

network = timm.create_model(
    "vit_small_patch14_dinov2.lvd142m", pretrained=True, num_classes=8, img_size=224
).eval()
prepare = timm.data.create_transform(
    **timm.data.resolve_model_data_config(network) | {"input_size": (3, 224, 224)}
)
app = FastAPI()


@app.post("/predict")
def predict(file: UploadFile):
    with torch.inference_mode():
        scores = network(prepare(Image.open(io.BytesIO(file.file.read())).convert("RGB"))[None])
    return {"predictions": [{"label": int(scores.argmax())}]}


uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")

"""What a careful person writes without Sortal: DataLoader, PIL transforms and float32.

    python plain_torch.py METHOD DATA EPOCHS [BACKBONE...]

It has each method's network and recipe, and prints seconds and test accuracy after every epoch.
The time spent on those test passes, but for the last, is left out.
"""

import json
import sys
import time

STARTED = time.perf_counter()

import timm  # noqa: E402
import torch  # noqa: E402
from torch import nn  # noqa: E402
from torch.utils.data import DataLoader  # noqa: E402
from torchvision import datasets, transforms  # noqa: E402


class Hybrid(nn.Module):
    def __init__(self, names, classes):
        super().__init__()
        backbones = (timm.create_model(name, pretrained=True, num_classes=0) for name in names)
        self.backbones = nn.ModuleList(backbones).requires_grad_(False)
        self.projections = nn.ModuleList(
            nn.Linear(one.head_hidden_size, 512) for one in self.backbones
        )
        self.head = nn.Sequential(
            nn.Linear(512, 256), nn.ReLU(), nn.Dropout(0.3), nn.Linear(256, classes)
        )

    def forward(self, pixels):
        pairs = zip(self.backbones.eval(), self.projections, strict=True)
        return self.head(torch.stack([project(one(pixels)) for one, project in pairs]).mean(0))


def dropout_cnn(classes):
    return nn.Sequential(
        *(nn.Conv2d(3, 32, 3, padding=1), nn.ELU(), nn.MaxPool2d(4), nn.Dropout(0.75)),
        *(nn.Conv2d(32, 64, 3, padding=1), nn.ELU(), nn.Flatten()),
        *(nn.Linear(64 * 16 * 16, 128), nn.ELU(), nn.Dropout(0.25)),
        *(nn.Linear(128, 64), nn.ELU(), nn.Dropout(0.5), nn.Linear(64, classes)),
    )


def last_six_blocks(classes):
    name = "vit_small_patch14_dinov2.lvd142m"
    network = timm.create_model(name, pretrained=True, num_classes=classes, img_size=224)
    network.requires_grad_(False)
    for part in (network.blocks[-6:], network.norm, network.head):
        part.requires_grad_(True)
    return network


def main(method, data, epochs, *backbones):
    torch.manual_seed(0)
    size, batch = {"dropout-cnn": (64, 32), "finetune": (224, 16), "hybrid": (224, 32)}[method]
    plain = [transforms.Resize((size, size))]
    moved = [
        transforms.RandomResizedCrop(size, (0.5, 1)),
        transforms.RandomRotation(15),
        transforms.RandomHorizontalFlip(),
    ]
    to_tensor = [
        transforms.ToTensor(),
        transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    ]
    train, test = (
        datasets.ImageFolder(f"{data}/{part}", transforms.Compose(steps + to_tensor))
        for part, steps in (("train", plain if method == "hybrid" else moved), ("test", plain))
    )
    classes, loader = len(train.classes), DataLoader(train, batch, shuffle=True)
    if method == "finetune":
        network = last_six_blocks(classes)
        groups = [{"params": network.blocks.parameters()}, {"params": network.head.parameters()}]
        optimiser = torch.optim.AdamW(groups, weight_decay=0.05)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimiser, [4e-5, 1e-3], int(epochs) * len(loader)
        )
    else:
        network = Hybrid(backbones, classes) if method == "hybrid" else dropout_cnn(classes)
        optimiser = torch.optim.Adam(network.parameters())
        schedule = torch.optim.lr_scheduler.ConstantLR(optimiser, 1)

    testing = 0
    for _ in range(int(epochs)):
        network.train()
        for pixels, labels in loader:
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(pixels), labels).backward()
            optimiser.step()
            schedule.step()
        trained = time.perf_counter()
        with torch.inference_mode():
            right = sum((network.eval()(x).argmax(1) == y).sum() for x, y in DataLoader(test, 32))
        seconds = time.perf_counter() - STARTED - testing
        testing += time.perf_counter() - trained
        print(json.dumps({"seconds": seconds, "accuracy": float(right) / len(test)}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

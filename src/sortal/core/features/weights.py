"""Pretrained weights, from the model hub or from a folder that the user names."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sortal.core.errors import SortalError
from sortal.core.files import PathLike
from sortal.core.workers import log

WEIGHTS_FILE = "model.safetensors"


_TIMM_REVISIONS = {
    "timm/convnext_tiny.in12k_ft_in1k": "aa096f03029c7f0ec052013f64c819b34f8ad790",
    "timm/efficientnet_b0.ra_in1k": "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a",
    "timm/mobilenetv3_large_100.ra_in1k": "96f46a1c52932f27492dff66c72378eb99b443a7",
    "timm/mobilenetv3_small_100.lamb_in1k": "76b303ec28c466e9df37f4745dfb7aef20ab87ae",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "timm/resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
    "timm/vgg16.tv_in1k": "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
    "timm/vit_base_patch14_dinov2.lvd142m": "4685c99dabffe5affac90bd99dbffd25801ae58d",
    "timm/vit_small_patch14_dinov2.lvd142m": "4610ca143709d58a633b6397a74412c2c3842454",
}


class MissingWeights(SortalError):
    """They are not on this machine, and cannot be fetched."""


def timm_weights(repository: str, licence: str) -> "Weights":
    """Any other backbone stays at the revision that this machine first downloaded."""
    return Weights(repository, _TIMM_REVISIONS.get(repository, "main"), licence)


@dataclass(frozen=True)
class Weights:
    repository: str
    revision: str
    licence: str
    sha256: str | None = None

    def path(self, folder: PathLike | None = None) -> Path:
        folder = folder or os.environ.get("SORTAL_WEIGHTS")
        return self._in_folder(Path(folder).expanduser()) if folder else self._from_hub()

    def load(self, folder: PathLike | None = None) -> dict[str, np.ndarray]:
        from safetensors.numpy import load

        path = self.path(folder)
        content = path.read_bytes()
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise SortalError(
                f"{path.resolve()} is cut off, or is not the {WEIGHTS_FILE} of {self.repository}. "
                "Delete it and download it again."
            )
        return load(content)

    def _in_folder(self, folder: Path) -> Path:
        places = [folder / self.repository / WEIGHTS_FILE]
        if self.sha256:  # Only a file that will be checked may go without its repository's name.
            places += [folder / WEIGHTS_FILE, folder]
        for path in places:
            if path.is_file():
                return path
        raise MissingWeights(
            f"There are no weights of {self.repository} in {folder}. {self._remedy()}"
        )

    def _from_hub(self) -> Path:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        held = try_to_load_from_cache(self.repository, WEIGHTS_FILE, revision=self.revision)
        if isinstance(held, str):
            return Path(held)
        log.info("Downloading %s (%s), once.", self.repository, self.licence)
        try:
            return Path(hf_hub_download(self.repository, WEIGHTS_FILE, revision=self.revision))
        except Exception as error:  # The hub client passes on its HTTP library's errors.
            raise MissingWeights(
                f"Cannot download the weights of {self.repository} ({type(error).__name__}). "
                f"Connect to the internet once, or: {self._remedy()}"
            ) from error

    def _remedy(self) -> str:
        address = f"https://huggingface.co/{self.repository}/resolve/{self.revision}/{WEIGHTS_FILE}"
        return f"Save {address} in DIR/{self.repository}/, and give --weights DIR."

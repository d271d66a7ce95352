"""Pretrained weights, from the model hub or from a folder that the user names."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sortal.errors import SortalError
from sortal.workers import log

WEIGHTS_FILE = "model.safetensors"


@dataclass(frozen=True)
class Weights:
    repository: str
    revision: str
    sha256: str
    licence: str

    def load(self, folder: str | os.PathLike[str] | None = None) -> dict[str, np.ndarray]:
        from safetensors.numpy import load

        folder = folder or os.environ.get("SORTAL_WEIGHTS")
        path = self._in_folder(Path(folder).expanduser()) if folder else self._from_hub()
        content = path.read_bytes()
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise SortalError(
                f"{path.resolve()} is cut off, or is not the {WEIGHTS_FILE} of {self.repository}. "
                "Delete it and download it again."
            )
        return load(content)

    def _in_folder(self, folder: Path) -> Path:
        places = (folder / self.repository / WEIGHTS_FILE, folder / WEIGHTS_FILE, folder)
        for path in places:
            if path.is_file():
                return path
        raise SortalError(f"There is no {WEIGHTS_FILE} in {folder}. {self._remedy()}")

    def _from_hub(self) -> Path:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        held = try_to_load_from_cache(self.repository, WEIGHTS_FILE, revision=self.revision)
        if isinstance(held, str):
            return Path(held)
        log.info("Downloading %s (%s), once.", self.repository, self.licence)
        try:
            return Path(hf_hub_download(self.repository, WEIGHTS_FILE, revision=self.revision))
        except Exception as error:  # The hub client passes on its HTTP library's errors.
            raise SortalError(
                f"Cannot download the weights of {self.repository} ({type(error).__name__}). "
                f"Connect to the internet once, or: {self._remedy()}"
            ) from error

    def _remedy(self) -> str:
        address = f"https://huggingface.co/{self.repository}/resolve/{self.revision}/{WEIGHTS_FILE}"
        return f"Save {address} in a folder, and name that with --weights."

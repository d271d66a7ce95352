"""The one training loop, with its batches, checkpoints and export. It needs the torch extra."""

from sortal.core.errors import require_extra

require_extra("torch", "This method", "torch", "timm", "onnxscript", "tensorboardX")

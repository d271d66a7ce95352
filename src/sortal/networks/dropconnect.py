"""DropConnect (Wan et al. 2013)."""

from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional


class DropConnect(nn.Module):
    """Drops single weights of a linear or convolution layer in training, anew for each batch."""

    def __init__(self, layer: nn.Linear | nn.Conv1d | nn.Conv2d, p: float = 0.5) -> None:
        super().__init__()
        self.layer, self.p = layer, p

    def forward(self, values: Tensor) -> Tensor:
        weight = functional.dropout(self.layer.weight, self.p, self.training)
        result: Tensor = functional_call(self.layer, {"weight": weight}, (values,))
        return result

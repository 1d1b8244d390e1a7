"""Pieces that the vision tower and the language model share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from sceneparser_ros.core.errors import ModelError
from sceneparser_ros.models.kernels import Dense
from sceneparser_ros.parsers.vlm.kernels import Kernels, fastest_kernels
from sceneparser_ros.parsers.vlm.weights import Weights

Linear = Callable[[Tensor], Tensor]
Block = Callable[..., Tensor]

# The release's vision MLP is 3,420 wide, which GPU matrix kernels handle several times slower.
ALIGNMENT = 64


class Layers(ABC):
    """Where the two towers get their weights: a checkpoint's files, or a model in training."""

    device: torch.device
    dtype: torch.dtype
    kernels: Kernels

    @abstractmethod
    def __contains__(self, name: str) -> bool: ...

    @abstractmethod
    def tensor(self, name: str, *shape: int) -> Tensor: ...

    @abstractmethod
    def matrix(self, weight: Tensor, *, shared: bool = False) -> Linear:
        """A product with one of `tensor`'s, whose axes after the first are the inputs."""

    @abstractmethod
    def linear(self, outputs: dict[str, int], inputs: int, *, bias: bool) -> Linear:
        """The named projections of one input, side by side."""

    @abstractmethod
    def mlp(self, name: str, width: int, inner: int, *, bias: bool) -> Linear: ...

    def stack(self, blocks: list[Block]) -> list[Block]:
        """A tower's blocks as they are to be called."""
        return blocks

    def norm(self, name: str, width: int, eps: float) -> Linear:
        weight = self.tensor(f"{name}.weight", width)
        return partial(F.rms_norm, normalized_shape=[width], weight=weight, eps=eps)


class LayerLoader(Layers):
    """Builds layers of one number format from a checkpoint's tensors."""

    def __init__(self, weights: Weights, dtype: torch.dtype, quantize: str = "none") -> None:
        self.device = weights.device
        self.dtype = dtype
        self.kernels = fastest_kernels(self.device, dtype)
        self._weights = weights
        self._quantize = quantize

    def __contains__(self, name: str) -> bool:
        return name in self._weights

    def tensor(self, name: str, *shape: int) -> Tensor:
        return self._weights.take(name, self.dtype, *shape)

    def matrix(self, weight: Tensor, *, shared: bool = False) -> Linear:
        return Dense(weight.flatten(1), shared=shared)

    def linear(
        self, outputs: dict[str, int], inputs: int, *, bias: bool, pad: tuple[int, int] = (0, 0)
    ) -> Linear:
        """As one matrix. `pad` adds zero (outputs, inputs)."""

        def joined(kind: str, *rest: int) -> Tensor:
            pieces = [self.tensor(f"{name}.{kind}", size, *rest) for name, size in outputs.items()]
            if any(pad):
                pieces = [F.pad(p, (0, pad[1], 0, pad[0]) if rest else (0, pad[0])) for p in pieces]
            return torch.cat(pieces)

        weight = joined("weight", inputs)
        offset = joined("bias") if bias else None
        if self._quantize == "none":
            return Dense(weight, offset)
        return _quantized(weight, offset, self._quantize)

    def mlp(self, name: str, width: int, inner: int, *, bias: bool) -> Linear:
        spare = -inner % ALIGNMENT
        both = {f"{name}.gate_proj": inner, f"{name}.up_proj": inner}
        expand = self.linear(both, width, bias=bias, pad=(spare, 0))
        contract = self.linear({f"{name}.down_proj": width}, inner, bias=bias, pad=(0, spare))
        swiglu = self.kernels.swiglu
        return lambda x: contract(swiglu(*expand(x).chunk(2, dim=-1)))


def _quantized(weight: Tensor, bias: Tensor | None, kind: str) -> Linear:
    try:
        import bitsandbytes as bnb
    except ImportError:
        raise ModelError(f"quantize={kind} needs bitsandbytes: pip install bitsandbytes") from None
    outputs, inputs = weight.shape
    if kind == "nf4":
        layer = bnb.nn.Linear4bit(inputs, outputs, False, weight.dtype, False, "nf4", device="meta")
        layer.weight = bnb.nn.Params4bit(weight.cpu(), quant_type="nf4", module=layer)
    else:
        # No outlier threshold: finding outliers waits for the GPU, which a CUDA graph cannot do.
        layer = bnb.nn.Linear8bitLt(inputs, outputs, False, False, 0.0, device="meta")
        layer.weight = bnb.nn.Int8Params(weight.cpu(), requires_grad=False)
    if bias is not None:
        layer.bias = torch.nn.Parameter(bias, requires_grad=False)
    quantized: Linear = layer.to(weight.device).eval()
    return quantized

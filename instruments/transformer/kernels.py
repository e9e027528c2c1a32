"""Faster kernels for the same arithmetic, put into our own copy of a model."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformer_lens.model_bridge.generalized_components import NormalizationBridge
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

HAS_ONEDNN = torch.backends.mkldnn.is_available()


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`F.linear`, by oneDNN on the CPU: torch's default BLAS is 3x slower on AMD processors."""
    if not (HAS_ONEDNN and weight.is_cpu and weight.dtype == inputs.dtype == torch.float32):
        return nn.functional.linear(inputs, weight, bias)
    return (_Linear.apply if inputs.requires_grad else _onednn)(inputs, weight, bias)


def _onednn(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(inputs, weight, bias, "none", [], "")


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.weight = weight
        return _onednn(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _onednn(gradient, ctx.weight.T, None), None, None


def install(blocks: nn.Module) -> None:
    for module in blocks.modules():
        forward: Any = None
        if "forward" in vars(module):  # Someone else's wrapper, such as an offloading hook.
            continue
        if type(module) in (nn.Linear, Conv1D):
            weight = module.weight.T if type(module) is Conv1D else module.weight
            if weight.is_cpu and not (weight.is_contiguous() or weight.T.is_contiguous()):
                weight = weight.T.contiguous().T
            forward = partial(linear, weight=weight, bias=module.bias)
        elif type(module) is NewGELUActivation:
            forward = partial(nn.functional.gelu, approximate="tanh")
        elif isinstance(module, NormalizationBridge):
            module.use_native_layernorm_autograd = True
        if forward:
            module.forward = forward

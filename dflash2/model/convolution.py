"""DFlash2's grouped dynamic convolution, which lets a slot see the rows just before it."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from dflash2.hooks import Report, unobserved
from dflash2.model.compiled import compiled_on_cuda


@compiled_on_cuda
def convolve(x: Tensor, base: Tensor, delta: Tensor) -> Tensor:
    """out[i, c] = sum over t of (base[t, c] + delta[i, t, group(c)]) * x[i - t, c].

    x is [..., rows, H], base [taps, H] and delta [..., rows, taps, groups].
    """
    groups = delta.shape[-1]
    rows = x.shape[-2]
    grouped = x.unflatten(-1, (groups, -1))  # [..., rows, groups, group size]
    kernel = base.unflatten(-1, (groups, -1))
    out = (kernel[0] + delta[..., 0, :, None]) * grouped
    for tap in range(1, min(len(base), rows)):  # rows before the block's first count as zero
        weight = kernel[tap] + delta[..., tap:, tap, :, None]
        out[..., tap:, :, :] += weight * grouped[..., :-tap, :, :]
    return out.flatten(-2)


def terms(x: Tensor, base: Tensor, delta: Tensor) -> Tensor:
    """Each tap's term [..., rows, taps, H] of the sum that `convolve` makes."""
    tap_masks = torch.eye(len(base)).to(base)[..., None]
    return torch.stack([convolve(x, base * mask, delta * mask) for mask in tap_masks], dim=-2)


class Convolution(nn.Module):
    """The pair of convolutions around one sublayer. A new one is the identity."""

    def __init__(self, hidden_size: int, taps: int, group_size: int) -> None:
        super().__init__()
        groups = hidden_size // group_size
        self.delta_shape = (2, taps, groups)  # before the sublayer, and after it
        base = torch.zeros(2, taps, hidden_size)
        base[:, 0] = 1
        self.base_kernel = nn.Parameter(base)
        self.kernel_projection = nn.Linear(hidden_size, 2 * taps * groups, bias=False)
        nn.init.zeros_(self.kernel_projection.weight)

    def forward(
        self, x: Tensor, sublayer: Callable[[Tensor], Tensor], report: Report = unobserved
    ) -> Tensor:
        """Convolve, run the sublayer, and convolve again. Both kernels' deltas come from `x`."""
        before, after = self.deltas(x)
        report("convolution", lambda: terms(x, self.base_kernel[0], before)[0, 0])
        inner = sublayer(convolve(x, self.base_kernel[0], before))
        report("convolution", lambda: terms(inner, self.base_kernel[1], after)[0, 0])
        return convolve(inner, self.base_kernel[1], after)

    def deltas(self, x: Tensor) -> tuple[Tensor, ...]:
        """What each row adds to the two kernels: two tensors [..., rows, taps, groups]."""
        return self.kernel_projection(x).unflatten(-1, self.delta_shape).unbind(-3)

    @torch.inference_mode()
    def silence_neighbours(self) -> None:
        """Set every tap to zero but the row's own."""
        self.base_kernel[:, 1:] = 0
        self.kernel_projection.weight.unflatten(0, self.delta_shape)[:, 1:] = 0

"""Exports small PyTorch models in each way, and compares Weft's outputs and gradients: exports.py WEFT_COMMAND.

It needs: torch onnx onnxscript safetensors
"""

import itertools
import subprocess
import sys
import tempfile
from collections.abc import Callable

import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import Tensor, nn


class Experts(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gate, self.experts = nn.Linear(16, 4), nn.ModuleList(nn.Linear(16, 16) for _ in range(4))

    def forward(self, x: Tensor) -> Tensor:
        scores = self.gate(x)
        best, chosen = scores.topk(2, -1)
        shares = torch.zeros_like(scores).scatter(-1, chosen, best.softmax(-1))
        return torch.einsum("bte,ebtd->btd", shares, torch.stack([F.silu(expert(x)) for expert in self.experts]))


class SpatialTransformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.locate = nn.Sequential(nn.Conv2d(2, 4, 3), nn.Tanh(), nn.Flatten(), nn.Linear(4 * 36, 6))

    def forward(self, x: Tensor) -> Tensor:
        grid = F.affine_grid(self.locate(x).view(-1, 2, 3) + torch.eye(2, 3), list(x.shape), align_corners=False)
        return F.grid_sample(x, grid, align_corners=False)


class Spectrogram(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.window, self.bands = nn.Buffer(torch.hann_window(32)), nn.Linear(17, 5)

    def forward(self, x: Tensor) -> Tensor:
        power = torch.stft(x, 32, 8, window=self.window, return_complex=True).abs().square()
        return F.gelu(self.bands(torch.log1p(power).transpose(1, 2)))


class MaxAggregation(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.edges, self.message = nn.Buffer(torch.randperm(100)[:30]), nn.Linear(8, 8)

    def forward(self, x: Tensor) -> Tensor:
        messages = self.message(x[:, self.edges // 10])
        receivers = (self.edges % 10)[None, :, None].expand_as(messages)
        return x + torch.zeros_like(x).scatter_reduce(1, receivers, messages, "amax", include_self=False)


MODELS: dict[Callable[[], nn.Module], tuple[int, ...]] = {
    Experts: (5, 16),
    SpatialTransformer: (2, 8, 8),
    Spectrogram: (128,),
    MaxAggregation: (10, 8),
}


def main(command: str, folder: str) -> bool:
    torch.manual_seed(0)
    passed = True
    for (kind, sizes), is_dynamic, optimize in itertools.product(MODELS.items(), (False, True), (False, True)):
        model = kind().eval()
        shapes = {"x": {0: "batch"}} if is_dynamic else None
        names = {"input_names": ["x"], "output_names": ["y"], "verbose": False}
        torch.onnx.export(
            model, (torch.randn(2, *sizes),), f"{folder}/m.onnx", dynamic_shapes=shapes, optimize=optimize, **names
        )
        x = torch.randn(3 if is_dynamic else 2, *sizes, requires_grad=True)
        y = model(x)
        expected = {"y": y, "dy/dx": torch.autograd.grad(y.sum(), x)[0]}
        save_file({"x": x.detach()}, f"{folder}/in.safetensors")
        run = [command, "run", "m.onnx", "-i", "in.safetensors", "-o", "out.safetensors", "--gradient", "y", "x"]
        error = float("nan")
        if subprocess.run(run, cwd=folder).returncode == 0:
            got = load_file(f"{folder}/out.safetensors")
            error = torch.stack([(got[name] - value).abs().max() for name, value in expected.items()]).max().item()
        print(f"{kind.__name__}, dynamic: {is_dynamic}, optimized: {optimize}: differs by {error:.1e}", flush=True)
        passed = passed and error < 1e-4
    return passed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(not main(sys.argv[1], temporary))

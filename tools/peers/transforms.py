"""Clipped per-sample gradients in PyTorch and Bratu's Jacobian in CasADi, as weft-loop-bench times them."""

import timeit
from collections.abc import Callable

import casadi
import numpy as np
import run_torch
import torch
import torch.nn.functional as F
from torch import Tensor
from workloads import WORKLOADS


def best_seconds(call: Callable[[], object], repeats: int) -> float:
    return min(timeit.repeat(call, number=1, repeat=repeats))


def cnn(p: list[Tensor], x: Tensor, y: Tensor) -> Tensor:
    """The benchmark's, but for its memory format, which vmap refuses."""
    for k in (0, 2):
        x = F.max_pool2d(F.relu(F.conv2d(x, p[k], p[k + 1], padding=1)), 2)
    return F.cross_entropy(run_torch.dense(p[4:], x.flatten(1), F.relu), y)


def time_clipped_gradients(name: str) -> None:
    params = [torch.from_numpy(a) for a in WORKLOADS[name].initial_parameters()]
    batch = [torch.from_numpy(a) for a in WORKLOADS[name].batch()]
    loss = cnn if name == "cnn" else run_torch.mlp
    gradients_of = torch.func.vmap(torch.func.grad(lambda p, x, y: loss(p, x[None], y[None])), in_dims=(None, 0, 0))

    def clipped() -> list[Tensor]:
        gradients = gradients_of(params, *batch)
        norms = torch.stack([gradient.flatten(1).norm(dim=1) for gradient in gradients]).norm(dim=0)
        return [torch.tensordot(1 / norms.clamp(min=1), gradient, 1) for gradient in gradients]

    print(f"clipped {name}: {1e3 * best_seconds(clipped, 20):.2f} ms, norm {clipped()[0].norm():.5g}")


def time_bratu(side: int) -> None:
    u = casadi.SX.sym("u", side, side)
    padded = casadi.SX(side + 2, side + 2)
    padded[1:-1, 1:-1] = u
    around = padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]
    residual = around - 4 * u + 0.01 * casadi.exp(u)
    function = casadi.Function("jacobian", [u], [casadi.jacobian(residual, u)])
    point, values = np.random.default_rng(0).random(side * side), np.zeros(function.nnz_out())
    buffer, call = function.buffer()
    buffer.set_arg(0, memoryview(point))
    buffer.set_res(0, memoryview(values))
    print(f"bratu {side}: values in {1e6 * best_seconds(call, 200):.1f} us")


if __name__ == "__main__":
    for workload in ("mlp", "cnn"):
        time_clipped_gradients(workload)
    time_bratu(48)

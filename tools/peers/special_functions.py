"""Special functions and two derivatives against mpmath, beside PyTorch: special_functions.py WEFT_COMMAND."""

import json
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import mpmath as mp
import numpy as np
import torch

mp.mp.dps = 90
SMALL, LARGE = np.geomspace(1e-20, 0.9, 60), np.geomspace(1.01, 1e15, 60)
GAMMA = np.concatenate([SMALL, LARGE, np.linspace(0.503, 12, 150), np.linspace(-9.87, -0.1, 37)])
UNIT = np.concatenate([SMALL, -SMALL, np.linspace(-0.99, 0.99, 100), 1 - np.geomspace(2e-7, 0.1, 40)])


def hazard(x: Any) -> Any:
    return mp.npdf(x) / mp.ncdf(x)


def inverse_error(x: Any) -> list[Any]:
    slope = mp.sqrt(mp.pi) / 2 * mp.exp(mp.erfinv(x) ** 2)
    return [mp.erfinv(x), slope, 2 * mp.erfinv(x) * slope**2]


def psi(n: int, x: Any) -> Any:
    return (
        mp.psi(n, x)
        if x > 0
        else mp.psi(n, x + 10) - sum((-1) ** n * mp.fac(n) / (x + k) ** (n + 1) for k in range(10))
    )


# The points, and the exact value with its two derivatives.
FUNCTIONS: dict[str, tuple[Any, Callable[[Any], list[Any]]]] = {
    "acosh": (
        np.concatenate([1 + SMALL[45:], LARGE]),
        lambda x: [mp.acosh(x), (x * x - 1) ** -0.5, -x * (x * x - 1) ** -1.5],
    ),
    "atanh": (UNIT, lambda x: [mp.atanh(x), 1 / (1 - x * x), 2 * x / (1 - x * x) ** 2]),
    "erfc": (
        np.linspace(-6, 26, 400),
        lambda x: [mp.erfc(x), *(k * mp.exp(-x * x) / mp.sqrt(mp.pi) for k in (-2, 4 * x))],
    ),
    "erfinv": (UNIT, inverse_error),
    "log_ndtr": (
        np.concatenate([-LARGE[:30], np.linspace(-12, 12, 200)]),
        lambda x: [mp.log(mp.ncdf(x)), hazard(x), -hazard(x) * (x + hazard(x))],
    ),
    "lgamma": (GAMMA, lambda x: [mp.loggamma(x).real, psi(0, x), psi(1, x)]),
    "digamma": (GAMMA, lambda x: [psi(n, x) for n in range(3)]),
}


def by_weft(command: str, name: str, x: Any) -> list[Any]:
    nodes = [{"op": name, "inputs": ["x"], "outputs": ["0"]}]
    nodes += [{"op": "grad", "of": [str(k)], "wrt": ["x"], "outputs": [str(k + 1)]} for k in range(2)]
    inputs = {"x": {"dtype": str(x.dtype), "shape": x.shape, "data": x.tolist()}}
    request = json.dumps({"inputs": inputs, "nodes": nodes, "outputs": [*"012"]})
    answer = json.loads(
        subprocess.run([command, "eval"], input=request, capture_output=True, text=True, check=True).stdout
    )
    return [np.array(answer["outputs"][k]["data"], float) for k in "012"]


def by_torch(name: str, points: Any) -> list[Any]:
    x = torch.tensor(points, requires_grad=True)
    results = [getattr(torch if hasattr(torch, name) else torch.special, name)(x)]
    for _ in range(2):
        results += torch.autograd.grad(results[-1].sum(), x, create_graph=True)
    return [result.detach().double().numpy() for result in results]


def main(command: str) -> None:
    print("The largest relative error in units of epsilon, Weft / PyTorch, of the value and two derivatives")
    for name, (points, exactly) in FUNCTIONS.items():
        for dtype in (np.float32, np.float64):
            x, limits = points.astype(dtype), np.finfo(dtype)
            exact = np.array([[float(y) for y in exactly(mp.mpf(float(point)))] for point in x]).T
            row = []
            for order, pair in enumerate(zip(by_weft(command, name, x), by_torch(name, x), strict=True)):
                held = (abs(exact[order]) > limits.tiny) & (abs(exact[order]) < limits.max)
                errors = [np.max(abs(got[held] / exact[order][held] - 1)) / limits.eps for got in pair]
                row.append(f"{errors[0]:9.2g} / {errors[1]:<9.2g}")
            print(f"{name:9} {x.dtype}", *row)


if __name__ == "__main__":
    main(sys.argv[1])

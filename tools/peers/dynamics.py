"""Float64 models of scalars and tiny matrices, with their derivatives: python dynamics.py casadi|casadi-c|jax [NAME...]

Prints `NAME MICROSECONDS CHECKSUM` for each: the CPU time of one call on one thread. `casadi` is its SX virtual
machine, and `casadi-c` its generated C under gcc -O2. The times of `casadi` and `jax` include one call from Python.
"""

import ctypes
import os
import pathlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np

Repeat = Callable[..., None]


class Jax:
    def __init__(self) -> None:
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # XLA sizes its thread pool by this.
        import jax
        import jax.numpy as jnp

        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_cpu_enable_async_dispatch", False)
        self.jax, self.scan, self.cholesky = jax, jax.lax.scan, jnp.linalg.cholesky
        self.sin, self.cos, self.exp, self.log, self.log1p = jnp.sin, jnp.cos, jnp.exp, jnp.log, jnp.log1p
        self.sum, self.diag, self.stack, self.pad = jnp.sum, jnp.diag, jnp.stack, lambda x: jnp.pad(x, 1)
        self.lower_solve = lambda a, b: jax.scipy.linalg.solve_triangular(a, b, lower=True)

    def prepare(self, model: Any, point: Any, wrt: tuple[int, ...]) -> tuple[Repeat, Any]:
        def derivatives(*inputs: Any) -> Any:
            if self.jax.eval_shape(model, *inputs).ndim == 0:
                value, gradients = self.jax.value_and_grad(model, wrt)(*inputs)
                return value, *gradients
            return model(*inputs), *self.jax.jacfwd(model, wrt)(*inputs)

        inputs = self.jax.device_put(point)
        function = self.jax.jit(derivatives)

        def repeat(calls: int) -> None:
            for _ in range(calls):
                function(*inputs)[0].block_until_ready()

        return repeat, function(*inputs)


class Casadi:
    def __init__(self) -> None:
        import casadi as ca

        self.ca, self.sin, self.cos, self.exp, self.log, self.log1p = ca, ca.sin, ca.cos, ca.exp, ca.log, ca.log1p
        self.sum, self.diag, self.stack, self.pad = ca.sum1, ca.diag, ca.vcat, lambda x: ca.vertcat(0, x, 0)
        self.cholesky, self.lower_solve = lambda a: ca.chol(a).T, ca.solve

    def scan(self, body: Any, state: Any, rows: Any) -> Any:
        outputs = []
        for i in range(rows.size1()):
            state, output = body(state, rows[i, :].T)
            outputs.append(output)
        return state, self.stack(outputs)

    def function(self, model: Any, point: Any, wrt: tuple[int, ...]) -> Any:
        inputs = [self.ca.SX.sym("x", *x.shape) for x in point]
        value = model(*inputs)
        derivative = self.ca.gradient if value.is_scalar() else self.ca.jacobian
        return self.ca.Function("f", inputs, [value] + [derivative(value, inputs[i]) for i in wrt], {"cse": True})

    def prepare(self, model: Any, point: Any, wrt: tuple[int, ...]) -> tuple[Repeat, Any]:
        function = self.function(model, point, wrt)
        inputs = [x.flatten("F") for x in point]
        outputs = [np.zeros(function.nnz_out(i)) for i in range(function.n_out())]
        repeat = self.bind(function, inputs, outputs)
        repeat(1)
        return repeat, [self.ca.DM(function.sparsity_out(i), y).full() for i, y in enumerate(outputs)]

    def bind(self, function: Any, inputs: Any, outputs: Any) -> Repeat:
        buffer, call = function.buffer()
        for i, x in enumerate(inputs):
            buffer.set_arg(i, memoryview(x))
        for i, y in enumerate(outputs):
            buffer.set_res(i, memoryview(y))

        def repeat(calls: int, _alive: Any = (function, buffer, inputs, outputs)) -> None:
            for _ in range(calls):
                call()

        return repeat


class CasadiC(Casadi):
    """Loops call one generated step, since gcc needs minutes for the unrolled ones."""

    REPEAT = """
    void repeat(long calls, const double** arg, double** res, long long* iw, double* w) {
      int (*volatile call)(const double**, double**, long long*, double*, int) = f;
      while (calls--) call(arg, res, iw, w, 0);
    }"""

    def function(self, model: Any, point: Any, wrt: tuple[int, ...]) -> Any:
        if all(x.ndim == 1 for x in point):
            return super().function(model, point, wrt)
        inputs = [self.ca.MX.sym("x", *x.shape) for x in point]
        value = model(*inputs)
        return self.ca.Function("f", inputs, [value] + [self.ca.gradient(value, inputs[i]) for i in wrt])

    def scan(self, body: Any, state: Any, rows: Any) -> Any:
        state = [self.ca.MX(part) for part in state]
        symbols, row = [self.ca.SX.sym("s", part.sparsity()) for part in state], self.ca.SX.sym("r", rows.size2())
        following, output = body(symbols, row)
        following = [self.ca.project(a, b.sparsity()) for a, b in zip(following, symbols)]
        step = self.ca.Function("step", [*symbols, row], [*following, output], {"cse": True})
        return None, step.mapaccum("loop", rows.size1(), len(state))(*state, rows.T)[-1].T

    def bind(self, function: Any, inputs: Any, outputs: Any) -> Repeat:
        generator = self.ca.CodeGenerator("f")
        generator.add(function)
        with tempfile.TemporaryDirectory() as folder:
            pathlib.Path(folder, "f.c").write_text(generator.dump() + self.REPEAT)
            subprocess.run("gcc -O2 -fPIC -shared f.c -o f.so -lm".split(), cwd=folder, check=True)
            library = ctypes.CDLL(f"{folder}/f.so")
        arg = (ctypes.c_void_p * function.sz_arg())(*[x.ctypes.data for x in inputs])
        res = (ctypes.c_void_p * function.sz_res())(*[y.ctypes.data for y in outputs])
        iw, w = (ctypes.c_longlong * function.sz_iw())(), (ctypes.c_double * function.sz_w())()
        return lambda calls, _alive=(inputs, outputs): library.repeat(ctypes.c_long(calls), arg, res, iw, w)


def wave(sizes: Any, scale: float, offset: float = 0) -> Any:
    return offset + scale * np.sin(1.0 + np.arange(np.prod(sizes))).reshape(sizes)


def rk4(f: Any, x: Any, u: Any, h: float = 0.02) -> Any:
    k1 = f(x, u)
    k2 = f(x + h / 2 * k1, u)
    k3 = f(x + h / 2 * k2, u)
    k4 = f(x + h * k3, u)
    return x + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


def cartpole(x: Any, u: Any) -> Any:
    cart, pole, length, gravity = 1, 0.1, 0.5, 9.81
    s, c, spin = peer.sin(x[1]), peer.cos(x[1]), x[3]
    push = (u[0] + pole * length * spin * spin * s) / (cart + pole)
    turn = (gravity * s - c * push) / (length * (4 / 3 - pole / (cart + pole) * c * c))
    return peer.stack([x[2], spin, push - pole * length / (cart + pole) * turn * c, turn])


def quadrotor(x: Any, u: Any) -> Any:
    a, b, c, d, p, q, r = (x[i] for i in (3, 4, 5, 6, 10, 11, 12))
    lift = (u[0] + u[1] + u[2] + u[3]) / 1.2
    turn = [-(b * p + c * q + d * r), a * p + c * r - d * q, a * q - b * r + d * p, a * r + b * q - c * p]
    push = [2 * (b * d + a * c) * lift, 2 * (c * d - a * b) * lift, (1 - 2 * (b * b + c * c)) * lift - 9.81]
    torque = [17 * (u[1] - u[3]) - 0.8 * q * r, 17 * (u[2] - u[0]) + 0.8 * p * r, 1.5 * (u[0] - u[1] + u[2] - u[3])]
    return peer.stack([x[7], x[8], x[9], *(0.5 * part for part in turn), *push, *torque])


def rollout(start: Any, controls: Any) -> Any:
    def step(state: Any, u: Any) -> Any:
        following = rk4(cartpole, state[0], u)
        return [following], peer.sum(following**2) + 0.1 * peer.sum(u**2)

    return peer.sum(peer.scan(step, [start], controls)[1])


def kalman(theta: Any, observed: Any) -> Any:
    i4, i2 = np.eye(4), np.eye(2)
    h, v = i4[:2], i4[2:]

    def step(state: Any, y: Any) -> Any:  # CasADi's compiled step cannot capture the scales, so they ride in the state.
        mean, covariance, scales = state
        f = i4 + 0.1 * (h.T - scales[0] * v.T) @ v
        q, r = peer.diag(peer.stack([scales[1], scales[1], scales[2], scales[2]])), scales[3] * i2
        m, p = f @ mean, f @ covariance @ f.T + q
        hp = h @ p
        low = peer.cholesky(hp @ h.T + r)
        z, w = peer.lower_solve(low, y - h @ m), peer.lower_solve(low, hp)
        term = -0.5 * peer.sum(z**2) - peer.sum(peer.log(peer.diag(low))) - np.log(2 * np.pi)
        return [m + w.T @ z, p - w.T @ w, scales], term

    return peer.sum(peer.scan(step, [np.zeros(4), i4, peer.exp(theta)], observed)[1])


# Each is a function, its arguments, and the positions of those that it is differentiated by.
WORKLOADS = {
    "cartpole": (lambda x, u: rk4(cartpole, x, u), [wave(4, 0.5), wave(1, 0.1, 1.2)], (0, 1)),
    "quadrotor": (lambda x, u: rk4(quadrotor, x, u), [wave(13, 0.5), wave(4, 0.5, 3)], (0, 1)),
    "rollout": (rollout, [wave(4, 0.5), wave((50, 1), 1)], (1,)),
    "kalman": (kalman, [wave(4, 0.5, -1), wave((200, 2), 1)], (0,)),
}


def microseconds(repeat: Repeat) -> float:
    """The best of five rounds of at least 0.1 s."""

    def seconds(calls: int) -> float:
        start = time.process_time()
        repeat(calls)
        return time.process_time() - start

    calls = 1
    while seconds(calls) < 0.1:
        calls *= 2
    return min(seconds(calls) for _ in range(5)) / calls * 1e6


def checksum(results: Any) -> float:
    elements = np.concatenate([np.ravel(result) for result in results])
    return elements @ np.cos(np.arange(elements.size))


def main(workloads: Any) -> None:
    for name in sys.argv[2:] or workloads:
        repeat, results = peer.prepare(*workloads[name])
        print(f"{name} {microseconds(repeat):.3f} {checksum(results):.12g}", flush=True)


peer: Any = {"casadi": Casadi, "casadi-c": CasadiC, "jax": Jax}[sys.argv[1]]()
if __name__ == "__main__":
    main(WORKLOADS)

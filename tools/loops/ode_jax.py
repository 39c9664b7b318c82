"""The neural ODE of main.cc in JAX, as it is and with each step recomputed, which may be faster."""

import math
import time
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax


def waves(shape: tuple[int, ...], scale: float) -> Array:
    return jnp.asarray(scale * np.sin(np.arange(math.prod(shape)) ** 2 + 1.0).reshape(shape), jnp.float32)


def loss(p: list[Array], start: Array, checkpoint: bool) -> Array:
    def f(y: Array) -> Array:
        return jnp.tanh(jnp.tanh(y @ p[0].T + p[1]) @ p[2].T + p[3]) @ p[4].T + p[5]

    def rk4(y: Array, _: None) -> tuple[Array, None]:
        h = 0.01
        k1 = f(y)
        k2 = f(y + h / 2 * k1)
        k3 = f(y + h / 2 * k2)
        k4 = f(y + h * k3)
        return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4), None

    end, _ = lax.scan(jax.checkpoint(rk4) if checkpoint else rk4, start, length=500)
    return jnp.square(end).mean()


def main() -> None:
    p = [waves(shape, 0.125) for shape in [(64, 4), (64,), (64, 64), (64,), (4, 64), (4,)]]
    start = waves((256, 4), 1)
    for checkpoint in (False, True):
        gradient = jax.jit(jax.grad(partial(loss, checkpoint=checkpoint)))
        times = []
        for _ in range(9):
            before = time.perf_counter()
            result = jax.block_until_ready(gradient(p, start))
            times.append(1e3 * (time.perf_counter() - before))
        print(
            f"ode{', jax.checkpoint' if checkpoint else ''}: first gradient {times[0]:.0f} ms,",
            f"later ones {min(times[1:]):.0f} ms, norm {jnp.linalg.norm(result[2]):.5g}",
        )


if __name__ == "__main__":
    main()

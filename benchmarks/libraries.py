"""How each library runs a workload: compiled, if it has a compiler."""

import functools
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from workloads import Array, Workload


def unchanged(array: Array) -> Array:
    return array


class Runner(NamedTuple):
    #: Computes the result, and waits until it is there.
    run: Callable[..., Array]
    upload: Callable[[Array], Array] = unchanged
    download: Callable[[Array], Array] = np.asarray


class Names:
    """A module's functions, with some added or replaced."""

    def __init__(self, module: Any, **others: Any) -> None:
        self.module = module
        self.astype = lambda x, dtype: x.astype(dtype)
        self.with_interior = with_interior
        self.greatest = lambda x, count: module.sort(module.partition(x, -count)[-count:])[::-1]
        vars(self).update(others)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.module, name)


def with_interior(grid: Array, values: Array) -> Array:
    grid[1:-1, 1:-1] = values
    return grid


def repeated(
    step: Callable[..., Array], steps: int, copy: Callable[[Array], Array] = lambda x: x.copy()
) -> Callable[..., Array]:
    """A step may write to its first input, so a series of them starts from a copy."""

    def run(first: Array, *others: Array) -> Array:
        inputs = [copy(first), *others]
        for _ in range(steps):
            state = step(*inputs)
            inputs[: len(state)] = state
        return inputs[0]

    return run if steps > 1 else step


def waiting(run: Callable[..., Array], wait: Callable[[Array], object]) -> Callable[..., Array]:
    def run_and_wait(*inputs: Array) -> Array:
        result = run(*inputs)
        wait(result)
        return result

    return run_and_wait


def with_numpy(work: Workload) -> Runner:
    return Runner(repeated(functools.partial(work.function, Names(np)), work.steps))


def with_breakeven(placement: str, work: Workload) -> Runner:
    import breakeven as be

    names = Names(be, greatest=lambda x, count: be.top_k(x, count)[0])
    program = repeated(functools.partial(work.function, names), work.steps)
    if placement == "gpu":
        program = waiting(waiting(program, be.evaluate), lambda _: be.wait())
    else:
        program = be.accelerate(program)

    def run(*inputs: Array) -> Array:
        with be.strict(), be.on(placement):
            return program(*inputs)

    return Runner(run, lambda x: be.asarray(x, device="gpu")) if placement == "gpu" else Runner(run)


def with_cupy(work: Workload) -> Runner:
    import cupy

    run = repeated(functools.partial(work.function, Names(cupy)), work.steps)
    return Runner(
        waiting(run, lambda _: cupy.cuda.Device().synchronize()), cupy.asarray, cupy.asnumpy
    )


def with_jax(platform: str, work: Workload) -> Runner:
    # Otherwise it takes most of the GPU's memory from the other libraries.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")
    names = Names(
        jax.numpy,
        with_interior=lambda grid, values: grid.at[1:-1, 1:-1].set(values),
        greatest=lambda x, count: jax.lax.top_k(x, count)[0],
    )

    def run(*inputs: Array) -> Array:
        first = work.function(names, *inputs)
        if work.steps == 1:
            return first
        others = inputs[len(first) :]
        return jax.lax.fori_loop(
            1, work.steps, lambda _, state: work.function(names, *state, *others), first
        )[0]

    upload = functools.partial(jax.device_put, device=jax.devices(platform)[0])
    return Runner(waiting(jax.jit(run) if work.is_static else run, jax.block_until_ready), upload)


def with_torch(device: str, work: Workload) -> Runner:
    import torch

    names = Names(
        torch,
        arange=functools.partial(torch.arange, device=device),
        astype=lambda x, dtype: x.to(dtype),
        greatest=lambda x, count: torch.topk(x, count).values,
        sort=lambda x: torch.sort(x).values,
        std=lambda x, axis: torch.std(x, axis, correction=0),
    )
    # What it has compiled for other workloads would count against its limit of recompiles.
    torch.compiler.reset()

    def step(*inputs: Array) -> Array:
        return work.function(names, *inputs)

    run = repeated(torch.compile(step) if work.is_static else step, work.steps, torch.clone)
    if device == "cuda":
        run = waiting(run, lambda _: torch.cuda.synchronize())
    return Runner(run, lambda x: torch.from_numpy(x).to(device), lambda x: x.cpu().numpy())


#: Those that go from NumPy's arrays to a new NumPy array, with any copies timed.
FROM_HOST: dict[str, Callable[[Workload], Runner]] = {
    "auto": functools.partial(with_breakeven, "auto"),
    "cpu": functools.partial(with_breakeven, "cpu"),
    "numpy": with_numpy,
    "cupy": with_cupy,
    "jax": functools.partial(with_jax, "gpu"),
    "jax-cpu": functools.partial(with_jax, "cpu"),
    "torch": functools.partial(with_torch, "cuda"),
    "torch-cpu": functools.partial(with_torch, "cpu"),
}

#: Those whose inputs and result are on the GPU.
RESIDENT: dict[str, Callable[[Workload], Runner]] = {
    "resident": functools.partial(with_breakeven, "gpu"),
    **{f"{name}-resident": FROM_HOST[name] for name in ("cupy", "jax", "torch")},
}

"""Spells the kernels of ``sklearn.gaussian_process.kernels`` as formulas."""

import itertools
import math
from typing import Any

import numpy as np
from sklearn.gaussian_process import kernels


def _terms(kernel: Any) -> list[Any]:
    return _terms(kernel.k1) + _terms(kernel.k2) if type(kernel) is kernels.Sum else [kernel]


def _is_fixed(kernel: Any, name: str) -> bool:
    return bool(getattr(kernel, f"hyperparameter_{name}").fixed)


def translate(kernel: Any, features: int, *, learn: bool) -> tuple[str, float | None]:
    """Returns the formula, and the level of the white noise that is added to it: None if that is to be learned."""
    numbers = itertools.count(1)

    def value(part: Any, name: str, given: Any = None) -> str:
        if learn and not _is_fixed(part, name):
            return f"{name}{next(numbers)}"
        return repr(float(getattr(part, name) if given is None else given))

    def spell(part: Any) -> str:
        kind = type(part)
        if kind in (kernels.Sum, kernels.Product):
            return f"({spell(part.k1)} {'+' if kind is kernels.Sum else '*'} {spell(part.k2)})"
        if kind is kernels.Exponentiation:
            return f"({spell(part.kernel)})^{float(part.exponent)!r}"
        if kind is kernels.ConstantKernel:
            return value(part, "constant_value")
        if kind is kernels.DotProduct:
            return f"({value(part, 'sigma_0')}^2 + t)"
        if kind is kernels.RationalQuadratic:
            return f"rq(alpha={value(part, 'alpha')}, length={value(part, 'length_scale')})"
        if kind is kernels.ExpSineSquared:
            return f"periodic(period={value(part, 'periodicity')}, length={value(part, 'length_scale')})"
        if kind not in (kernels.RBF, kernels.Matern):
            raise ValueError(f"{part!r} has no formula at its place in {kernel!r}: write one, such as 'a*matern'")
        lengths = [value(part, "length_scale", length) for length in np.ravel(part.length_scale)]
        length, columns = lengths[0], ""
        if len(lengths) not in (1, features):
            raise ValueError(f"{part!r} has {len(lengths)} length scales, but X has {features} columns")
        if len(lengths) > 1:
            length, columns = "1", f"[{', '.join(f'{j}/{own}' for j, own in enumerate(lengths, 1))}]"
        if math.isinf(getattr(part, "nu", math.inf)):
            return f"rbf(gamma=0.5){columns}" if columns else f"rbf(gamma=0.5/{length}^2)"
        return f"matern(nu={float(part.nu)!r}, length={length}){columns}"

    terms = _terms(kernel)
    white = [term for term in terms if type(term) is kernels.WhiteKernel]
    formula = " + ".join(map(spell, [term for term in terms if type(term) is not kernels.WhiteKernel] or terms))
    if learn and not all(_is_fixed(term, "noise_level") for term in white):
        return formula, None
    return formula, sum(float(term.noise_level) for term in white)

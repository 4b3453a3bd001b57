"""Immutable kernels, their algebra and their JSON form."""

from kmedrift.kernels.algebra import Exp, Mapped, Power, Product, Scaled, Sum, Weighted
from kmedrift.kernels.base import Kernel
from kmedrift.kernels.maps import Affine, Chain, Columns, Elementwise
from kmedrift.kernels.radial import Distance, Gaussian, Laplace, Matern
from kmedrift.kernels.simple import Delta, Linear, Polynomial

from_dict = Kernel.from_dict

__all__ = [
    "Affine",
    "Chain",
    "Columns",
    "Delta",
    "Distance",
    "Elementwise",
    "Exp",
    "Gaussian",
    "Kernel",
    "Laplace",
    "Linear",
    "Mapped",
    "Matern",
    "Polynomial",
    "Power",
    "Product",
    "Scaled",
    "Sum",
    "Weighted",
    "from_dict",
]

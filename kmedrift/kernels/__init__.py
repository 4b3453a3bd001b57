"""Immutable kernels, their algebra and their JSON form."""

from kmedrift.kernels.algebra import Exp, Mapped, Power, Product, Scaled, Sum, Weighted
from kmedrift.kernels.base import Kernel
from kmedrift.kernels.maps import Affine, Chain, Columns, Elementwise
from kmedrift.kernels.models import Bumps, Trees
from kmedrift.kernels.radial import Distance, Gaussian, Laplace, Matern
from kmedrift.kernels.simple import Delta, Linear, Polynomial
from kmedrift.kernels.tables import Joined, OneHot, Standardised

from_dict = Kernel.from_dict

__all__ = [
    "Affine",
    "Bumps",
    "Chain",
    "Columns",
    "Delta",
    "Distance",
    "Elementwise",
    "Exp",
    "Gaussian",
    "Joined",
    "Kernel",
    "Laplace",
    "Linear",
    "Mapped",
    "Matern",
    "OneHot",
    "Polynomial",
    "Power",
    "Product",
    "Scaled",
    "Standardised",
    "Sum",
    "Trees",
    "Weighted",
    "from_dict",
]

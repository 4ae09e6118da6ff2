"""Public data on human readers, and the example tables that come with corrtom."""

from corrtom.datasets._cifar10h import load_cifar10h
from corrtom.datasets._crema_d import load_crema_d
from corrtom.datasets._diplomacy import load_diplomacy
from corrtom.datasets._examples import load_example
from corrtom.datasets._gjp import load_gjp

__all__ = ["load_cifar10h", "load_crema_d", "load_diplomacy", "load_example", "load_gjp"]

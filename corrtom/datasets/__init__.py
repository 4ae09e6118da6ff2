"""Example tables that come with corrtom."""

from corrtom.datasets._examples import load_example

__all__ = ["load_example"]

"""Benefit functions, error laws and the theorems about them."""

"""Totals by cluster, their resampling, and the limits that follow."""

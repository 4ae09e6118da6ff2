"""Statistics of an error table."""

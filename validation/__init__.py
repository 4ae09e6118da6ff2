"""Studies and benchmarks. Each runs as `python -m validation.NAME` and rewrites its own page."""

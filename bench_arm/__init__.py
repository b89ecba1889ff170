"""Benchmarks against peers, for ARM and x86 alike. See `python -m bench_arm --help`."""

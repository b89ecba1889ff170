"""An emulated aarch64 system: its root, the tests and services in it, and instruction counts."""

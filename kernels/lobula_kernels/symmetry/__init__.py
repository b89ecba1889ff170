"""Kernels of the ring detector."""

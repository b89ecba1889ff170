"""Kernels of the object detector."""

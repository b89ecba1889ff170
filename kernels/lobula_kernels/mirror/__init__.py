"""Kernels of the search for mirror symmetry."""

"""Kernels of the tracker."""

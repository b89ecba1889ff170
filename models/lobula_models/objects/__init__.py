"""Trained objects at any rotation."""

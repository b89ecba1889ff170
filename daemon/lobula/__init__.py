"""Lobula."""

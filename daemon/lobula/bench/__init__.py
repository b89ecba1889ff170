"""Timing the whole daemon from outside its process."""

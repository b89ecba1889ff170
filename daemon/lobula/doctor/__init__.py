"""Checks of whether a board is ready to fly. Each says what it found and, if that is bad, the remedy."""

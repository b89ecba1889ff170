"""The demonstration flight and its score."""

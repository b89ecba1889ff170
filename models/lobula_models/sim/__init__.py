"""A seeded simulator of a downward camera, with ground truth."""

"""Following small targets, and noticing what moves by itself."""

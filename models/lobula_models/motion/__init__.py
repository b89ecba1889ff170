"""How the vehicle moves: two-frame flow and motion classes."""

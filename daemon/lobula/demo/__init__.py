"""The demonstration flights: the tour's score, and the landing in closed loop."""

"""Flight recordings in MCAP."""

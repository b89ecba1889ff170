"""The MAVLink bridge to ArduPilot and PX4."""

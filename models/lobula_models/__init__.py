"""The methods, their training and the simulator."""

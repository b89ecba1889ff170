"""One module for each benchmark: its docstring is the method and `run(data)` gives the tables."""

"""Results for people: drawn on pictures, in one line, as plots and as tables."""

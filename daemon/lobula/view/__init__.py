"""The page that shows a running daemon or a recording."""

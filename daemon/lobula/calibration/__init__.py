"""The lens and the mounting: the calibration file, other programs' files, and views of the board."""

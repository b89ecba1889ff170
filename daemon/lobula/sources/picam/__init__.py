"""CSI cameras on a Raspberry Pi, through Picamera2. Not yet tried on the hardware."""

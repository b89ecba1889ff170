"""What the camera and the autopilot tell together: ground velocity, the pad's place, the mounting."""

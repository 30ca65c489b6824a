"""What each command does, from checked options to a typed result. Only it reaches the simulator and training."""

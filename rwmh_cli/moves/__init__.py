"""What one iteration does: a file a move, and the families of steps."""

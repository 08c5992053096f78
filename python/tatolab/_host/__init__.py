"""What runs a Python node in its own process."""

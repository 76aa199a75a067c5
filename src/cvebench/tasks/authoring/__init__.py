"""Writing a new task."""

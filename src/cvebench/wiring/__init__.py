"""From settings to working objects, and a run's life cycle. The command line and `cvebench.api` both use it."""

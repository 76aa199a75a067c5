"""Requests that someone else's program makes, checked and passed on to a model."""

"""Check that a task gets the right verdicts: on the vulnerable code, on the fix, and on its controls."""

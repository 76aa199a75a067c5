"""From a candidate to its verdict. `grader.py` lists the steps."""

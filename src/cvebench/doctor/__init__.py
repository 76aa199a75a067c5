"""What `cve-bench doctor` checks."""

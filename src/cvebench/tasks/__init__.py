"""The corpus: task folders, their sources and suites, and the tools that write them."""

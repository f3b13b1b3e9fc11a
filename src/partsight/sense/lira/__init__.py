"""LIRA's random local tests: the published sparse code (`coder`) and its sliding variant (`dense`)."""

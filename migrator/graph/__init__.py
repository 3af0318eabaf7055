"""One data-flow graph for each function, and the ways to read one."""

"""What Mojo's operators and its standard library do to numbers, as nodes."""

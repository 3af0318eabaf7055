"""Find the project: its files, its configuration and its Mojo version. Bytes in, nothing parsed."""

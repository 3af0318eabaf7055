"""Give integer storage that holds the codes of one format the native dtype."""

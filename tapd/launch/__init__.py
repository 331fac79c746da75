"""The child process and its environment."""

"""History in other shapes: `exports` writes it out, and `imports` reads it in."""

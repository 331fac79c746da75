"""The conversation model, one dialect per API, and prices."""

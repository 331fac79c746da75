"""Answers an agent from a recording."""

"""Responders that stand in for a provider: capture-only, replay and the demo."""

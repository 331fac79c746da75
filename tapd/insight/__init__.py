"""Answers about recorded sessions, as JSON values for the command line, MCP and the viewer."""

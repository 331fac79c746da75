"""The table of agents: hosts, variables, settings, and the ids that mark their threads."""

"""`tapd mcp`: the history as an MCP server."""

from contextlib import suppress

import click


@click.command()
def mcp() -> None:
    """Serve the history to an agent, as read-only MCP tools on stdio.

    \b
      claude mcp add tapd -- tapd mcp
    """
    from tapd.cli.mcp_tools import server

    with suppress(KeyboardInterrupt):
        server.run("stdio")

"""The asyncio shell: listener, relay, upstream connections, TLS and the CA."""

"""Sans-IO protocols: bytes in, events out. No asyncio, socket or clock."""

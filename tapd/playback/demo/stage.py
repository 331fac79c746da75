"""Puts the demo's agent and provider on either side of a real proxy and recorder."""

import asyncio
from contextlib import AsyncExitStack
from pathlib import Path

from tapd.launch.steering import CA_FOLDER
from tapd.net.authority import Authority
from tapd.net.client import Client
from tapd.net.dial import Dialer, LocalDialer
from tapd.net.listener import listen, local_url
from tapd.net.proxy import Proxy
from tapd.net.tee import Tee
from tapd.playback.demo import project
from tapd.playback.demo.agent import HOST, Agent
from tapd.playback.demo.provider import Provider
from tapd.record.supervisor import Recorder
from tapd.wire.routes import Routes

_ABOUT = {"client": "demo", "mode": "forward", "command": ["demo"], "project": project.FOLDER}


async def perform(root: Path, session_id: str, slowness: float) -> list[str]:
    """Record the script as one session, and return the recorder's problems.

    `slowness` is 1 for a lifelike pace, and 0 for no waiting at all.
    """
    authority, provider = Authority(root / CA_FOLDER), Provider(slowness)
    recorder = Recorder(root, session_id, _ABOUT)
    tee = Tee(recorder.start)
    try:
        async with AsyncExitStack() as stack:
            stack.push_async_callback(tee.close)
            listener = listen("127.0.0.1", 0)
            variables = {
                "HTTPS_PROXY": local_url(listener),
                "SSL_CERT_FILE": str(authority.certificate_path),
            }
            proxy = Proxy(Routes([HOST]), authority, LocalDialer(provider.handle), tee)
            await proxy.start(listener)
            stack.push_async_callback(proxy.close)
            client = Client(Dialer.from_environment(variables))
            stack.callback(client.close)
            await Agent(client, provider, slowness).run()
    finally:
        problems = await asyncio.to_thread(recorder.finish)
    return [*tee.problems(), *problems]

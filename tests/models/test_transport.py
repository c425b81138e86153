import asyncio
from contextlib import aclosing

import pytest

from genpilot.models.faults import Fault
from genpilot.models.transport import Transport


def test_a_proxy_never_sees_the_key_of_a_secure_endpoint(monkeypatch):
    heard = []

    async def refuse(reader, writer):
        heard.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 403 Forbidden\r\n\r\n")
        writer.close()

    async def ask():
        async with await asyncio.start_server(refuse, "127.0.0.1") as proxy:
            port = proxy.sockets[0].getsockname()[1]
            monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{port}")
            monkeypatch.setenv("no_proxy", "")
            transport = Transport("https://127.0.0.1:9/v1", "sk-secret", 5, False, print)
            async with aclosing(transport):
                await transport.request("/models", None, 0)

    with pytest.raises(Fault):
        asyncio.run(ask())
    (head,) = heard
    assert head.startswith(b"CONNECT 127.0.0.1:9") and b"sk-secret" not in head

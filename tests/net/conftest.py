import asyncio
import inspect

import pytest
import uvloop

from tapd.net.authority import Authority
from tests.support.net import Network


@pytest.fixture(scope="session")
def authorities(tmp_path_factory):
    return [Authority(tmp_path_factory.mktemp("ca")) for _ in range(2)]


@pytest.fixture(params=[uvloop, asyncio], ids=["uvloop", "asyncio"])
def net(request, authorities):
    network = Network(*authorities)
    network.run, network.loop_errors = request.param.run, []
    return network


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Runs an async test on the loop of its `net`. An error that only the loop saw fails it."""
    test, fixtures = pyfuncitem.obj, pyfuncitem.funcargs
    if not inspect.iscoroutinefunction(test):
        return None
    net = fixtures["net"]

    async def run():
        asyncio.get_running_loop().set_exception_handler(lambda _, e: net.loop_errors.append(e))
        async with net, asyncio.timeout(60):
            await test(**{name: fixtures[name] for name in inspect.signature(test).parameters})

    net.run(run())
    assert not net.loop_errors
    return True

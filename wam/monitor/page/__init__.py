"""The monitor's page.

The server keeps nothing for a viewer: each browser says once a second what it wants to see, and redraws its
Bokeh charts. So memory stays flat, and an open page outlives the monitor and can say that it has stopped.
"""

from contextlib import AbstractContextManager
from importlib.util import find_spec

from wam.core.errors import Advice, WamError
from wam.monitor.page.desk import Desk

__all__ = ["Desk", "serve_page"]


def serve_page(desk: Desk, host: str = "127.0.0.1", port: int = 0) -> AbstractContextManager[str]:
    """Serve the page from a thread for the length of a `with` block, which is given its URL.

    Port 0 is any free one. The page waits until a monitor is attached to the desk.
    """
    if find_spec("bokeh") is None:
        raise WamError(
            "The monitor's page needs Bokeh, which is not installed. In wam's folder run ",
            Advice('`pip install ".[live]"`, or monitor without the page by giving {no_page}.'),
        )
    from wam.monitor.page.http_server import serve

    return serve(desk, host, port)

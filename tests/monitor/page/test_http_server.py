"""The page's server, without a browser."""

import http.client
import json
import socket
import sys
import threading
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from wam.core.errors import WamError
from wam.monitor.page import Desk, desk, serve_page


def get(url, path="/view.json", method="GET", **headers):
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=20)) as connection:
        connection.request(method, path, headers=headers)
        answer = connection.getresponse()
        return answer.status, answer.read()


def test_it_answers_only_its_own_host_and_origin(puppet):
    with serve_page(puppet().desk) as url:
        assert urlsplit(url).hostname == "127.0.0.1"
        assert get(url, Origin=url.rstrip("/"))[0] == 200
        assert get(url, Host="localhost:9000")[0] == 200, "as through a tunnel"
        for headers in (
            {"Host": "other.example"},
            {"Host": "localhost.other.example"},
            {"Host": "192.0.2.1"},
            {"Origin": "http://other.example"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
        ):
            status, body = get(url, **headers)
            assert status == 403
            assert b"synthetic" not in body
        assert get(url, "/http_server.py")[0] == 404


def test_only_the_page_itself_can_acknowledge(puppet):
    monitor = puppet().play(10)
    path = f"/acknowledge?run={monitor.desk.run}&alarm={monitor.alarm('disturbance')}"
    with serve_page(monitor.desk) as url:
        own = url.rstrip("/")
        for headers in (
            {},
            {"Origin": "null"},
            {"Origin": "http://other.example"},
            {"Origin": "http://other.example", "Host": "other.example"},
        ):
            assert get(url, path, "POST", **headers)[0] == 403
        assert get(url, path)[0] == 404
        assert get(url, "/acknowledge?run=earlier&alarm=1", "POST", Origin=own)[0] == 404
        assert get(url, path + "9", "POST", Origin=own)[0] == 404
        assert not json.loads(get(url)[1])["alarms"][0]["acknowledged"]
        assert get(url, path, "POST", Origin=own)[0] == 200
        assert json.loads(get(url)[1])["alarms"][0]["acknowledged"]


def test_a_wrong_request_is_refused_and_an_unknown_channel_is_empty(puppet):
    with serve_page(puppet().play(10).desk) as url:
        for query in ("span=-1", "span=1e9", "end=nan", "alarm=x"):
            assert get(url, f"/view.json?{query}")[0] == 400
        (panel,) = json.loads(get(url, "/view.json?channel=+x%ff")[1])["traces"]["panels"]
        assert (panel["name"], panel["empty"]) == (" x\ufffd", True)


def test_viewers_share_one_view(puppet, monkeypatch):
    monkeypatch.setattr(desk, "_FRESH_SECONDS", 1000)
    monitor = puppet().play(10)
    with serve_page(monitor.desk) as url:
        first = get(url)
        monitor.snapshot = None
        assert get(url) == first


def test_ctrl_c_ends_it_though_a_viewer_is_connected():
    before = set(threading.enumerate())
    with socket.socket() as viewer:

        def interrupted():
            with serve_page(Desk()) as url:
                viewer.connect(("127.0.0.1", urlsplit(url).port))
                viewer.sendall(b"GET /bokeh.js HTTP/1.1\r\nHost: localhost\r\n\r\n" * 20)
                assert viewer.recv(12) == b"HTTP/1.1 200"
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            interrupted()
    assert set(threading.enumerate()) <= before


def test_a_port_in_use_or_out_of_range_is_named():
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with (
            pytest.raises(WamError, match=f"port {port}: the port is in use. Choose another port"),
            serve_page(Desk(), port=port),
        ):
            pass
    with pytest.raises(WamError, match="from 0 to 65535"), serve_page(Desk(), port=70000):
        pass


def test_without_bokeh_it_says_what_to_do(monkeypatch):
    monkeypatch.setitem(sys.modules, "bokeh", None)
    with pytest.raises(WamError, match=r"pip install .*\[live\].*no_page"):
        serve_page(Desk())

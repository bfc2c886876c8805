"""Sending a run's downloads through `proxy`. No host keeps it, and only the administrator's own file names it."""

import urllib.request
from collections.abc import Mapping
from http.client import HTTPResponse
from urllib.parse import quote, urlsplit

from labslurm.engine.context import Context
from labslurm.inventory.model import Spec
from labslurm.inventory.secret_source import read_secret


def proxy_environment(spec: Spec) -> dict[str, str]:
    if (proxy := spec.config.proxy) is None:
        return {}
    url = proxy.url
    if proxy.user and proxy.password:
        login = (quote(text, safe="") for text in (proxy.user, read_secret(proxy.password, spec.access)))
        url = url.replace("://", f"://{':'.join(login)}@")
    return {"http_proxy": url, "https_proxy": url, "no_proxy": ",".join(("localhost", "127.0.0.1", *proxy.no_proxy))}


def use_proxy(ctx: Context) -> None:
    """Call it before anything is downloaded. Commands that download nothing then need no password."""
    if ctx.spec.config.proxy:
        ctx.proxy.update(ctx.proxy or proxy_environment(ctx.spec))
        alive = [name for name, session in ctx.pool.sessions.items() if session.alive]
        ctx.pool.each(alive, lambda session: session.call("use_proxy", variables=ctx.proxy))


def open_url(url: str, proxy: Mapping[str, str]) -> HTTPResponse:
    """Without a proxy of ours, the usual variables of this machine apply."""
    handlers = []
    if proxy:
        host = urlsplit(url).hostname or ""
        direct = any(f".{host}".endswith(f".{name}") for name in proxy["no_proxy"].split(","))
        proxies = {} if direct else {scheme: proxy[f"{scheme}_proxy"] for scheme in ("http", "https")}
        handlers.append(urllib.request.ProxyHandler(proxies))
    response: HTTPResponse = urllib.request.build_opener(*handlers).open(url, timeout=30)
    return response

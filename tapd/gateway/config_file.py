"""Reads the gateway's settings from its options, a YAML file, the environment and `.env`."""

import re
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import TypeVar

from dotenv import dotenv_values

from tapd.errors import TapdError
from tapd.gateway.config import VENDORS, Caching, Config, Limits, Route, Upstream
from tapd.gateway.sections import Section, read_yaml

_T = TypeVar("_T", Limits, Caching)

_HEADER_NAME = re.compile(r"[A-Za-z0-9_-]+")
_HEADER_VALUE = re.compile(r"[ -~]*")


def with_dotenv(environ: Mapping[str, str], *folders: Path) -> dict[str, str]:
    """`environ`, with what it lacks taken from the `.env` of each folder in turn."""
    variables: dict[str, str] = {}
    for path in (folder / ".env" for folder in reversed(folders)):
        try:
            values = dotenv_values(path, encoding="utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise TapdError(f"cannot read {path}: {error}") from error
        variables |= {name: value for name, value in values.items() if value}
    return variables | {name: value for name, value in environ.items() if value}


def read_config(
    path: Path | None,
    variables: Mapping[str, str],
    url: str | None = None,
    api: str | None = None,
    model: str | None = None,
) -> Config:
    """`url` and `api` name an upstream that goes before the file's, and `model` its model."""
    file = read_yaml(path) if path else Section()
    file.allow("upstreams", "models", "limits", "cache", "callers")
    listed = file.section("upstreams")
    upstreams = {name: _upstream(name, listed.section(name), variables) for name in listed.names()}
    if url or api or not upstreams:
        first = _upstream_of_options(url, api or "anthropic", variables)
        upstreams = {"default": first} | upstreams | {"default": first}
    models = file.section("models")
    routes = {name: _route(models, name, upstreams) for name in models.names()}
    if model:
        routes["*"] = Route(next(iter(upstreams.values())), model)
    callers = file.section("callers")
    return Config(
        list(upstreams.values()),
        routes,
        _limits(file.section("limits")),
        _caching(file),
        {name: _secret(callers, name, variables) for name in callers.names()},
    )


def _upstream_of_options(url: str | None, api: str, variables: Mapping[str, str]) -> Upstream:
    vendor_url, variable = VENDORS[api]
    key = variables.get(variable, "").strip()
    if not key and not url:
        raise TapdError(f"{vendor_url} needs a key: set {variable}, or put it in .env")
    if not _HEADER_VALUE.fullmatch(key):
        raise TapdError(f"{variable} holds characters that no key has")
    try:
        return replace(Upstream.at("default", api, url or vendor_url), key=key)
    except ValueError as error:
        raise TapdError(f"--upstream: {error}") from error


def _upstream(name: str, section: Section, variables: Mapping[str, str]) -> Upstream:
    section.allow("api", "url", "key_env", "key_header", "headers", "responses")
    api = section.choice("api", tuple(VENDORS), name if name in VENDORS else None)
    vendor_url, variable = VENDORS[api]
    try:
        upstream = Upstream.at(name, api, section.get("url", str, vendor_url))
    except ValueError as error:
        raise section.error("url", str(error)) from error
    # A vendor's key goes to another host only when the file says so.
    is_keyed = "key_env" in section.names() or upstream.origin == vendor_url
    headers = section.section("headers")
    for header in headers.names():
        if not _HEADER_NAME.fullmatch(header):
            raise headers.error(header, "is not the name of a header")
    return replace(
        upstream,
        key=_secret(section, "key_env", variables, variable) if is_keyed else "",
        key_header=section.matching("key_header", _HEADER_NAME).lower(),
        headers={name.lower(): headers.matching(name, _HEADER_VALUE) for name in headers.names()},
        responses=section.get("responses", bool, True),
    )


def _secret(section: Section, name: str, variables: Mapping[str, str], default: str = "") -> str:
    variable = section.get(name, str, default)
    if not re.fullmatch(r"[A-Za-z_]\w*", variable):  # perhaps the secret itself: do not repeat it
        raise section.error(name, "expected the name of an environment variable")
    secret = variables.get(variable, "").strip()
    if not secret:
        shown = variable if variable.isupper() else "that variable"
        raise section.error(name, f"{shown} is not set, in the environment or in .env")
    if not _HEADER_VALUE.fullmatch(secret):
        raise section.error(name, f"{variable} holds characters that no key has")
    return secret


def _route(models: Section, name: str, upstreams: dict[str, Upstream]) -> Route:
    names = tuple(upstreams)
    if models.holds(name, str):
        return Route(upstreams[names[0]], models.get(name, str, ""))
    section = models.section(name)
    section.allow(*(field.name for field in fields(Route)))
    return Route(
        upstreams[section.choice("upstream", names, names[0])],
        section.get("model", str, ""),
        int(section.number("max_tokens", 0, whole=True)) or None,
        section.section("set").as_json(),
        section.strings("drop"),
        section.strings("fallbacks"),
    )


def _limits(section: Section) -> Limits:
    limits = _numbers(section, Limits())
    for name in ("timeout", "request_mb"):
        if not getattr(limits, name):
            raise section.error(name, "must be more than 0")
    return limits


def _caching(file: Section) -> Caching:
    if file.holds("cache", bool):
        return Caching() if file.get("cache", bool, True) else Caching("none")
    section = file.section("cache")
    calls = section.choice("calls", ("deterministic", "all", "none"), "deterministic")
    return _numbers(section, Caching(calls))


def _numbers(section: Section, defaults: _T) -> _T:
    section.allow(*(field.name for field in fields(defaults)))
    numbers = {
        field.name: section.number(field.name, getattr(defaults, field.name), field.type is int)
        for field in fields(defaults)
        if field.type is not str
    }
    return replace(defaults, **numbers)  # type: ignore[arg-type]

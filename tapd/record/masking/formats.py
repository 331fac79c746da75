"""Keys that can be told by their own shape."""

import re
from functools import cache
from typing import NamedTuple

from tapd.record.masking.found import Found


class Format(NamedTuple):
    kind: str
    prefixes: bytes  # separated by spaces
    rest: bytes  # a pattern, compiled when one of the prefixes is first seen


# The first row that fits wins.
FORMATS = (
    Format("anthropic-key", b"sk-ant-", rb"[\w-]{16,}"),
    Format("openrouter-key", b"sk-or-", rb"v\d-[\w-]{20,}"),
    Format("openai-key", b"sk-proj- sk-svcacct- sk-admin- sk-None-", rb"[\w-]{20,}"),
    Format("openai-key", b"sk-", rb"[A-Za-z0-9]{20}T3BlbkFJ[A-Za-z0-9]{20,}"),
    # DeepSeek, DashScope, Moonshot, LiteLLM and many more. CSS classes start like this too.
    Format("api-key", b"sk-", rb"(?=[\w-]{0,64}(?:\d[\w-]{0,32}\d|[A-Z]|[a-z]{20}))[\w-]{20,}"),
    Format("google-key", b"AIza", rb"[\w-]{30,}"),
    Format("google-token", b"ya29.", rb"[\w-][\w.-]{18,}[\w-]"),
    Format("google-token", b"1//0", rb"[\w-]{30,}"),
    Format("google-secret", b"GOCSPX-", rb"[\w-]{20,}"),
    Format("aws-key-id", b"AKIA ASIA ABIA ACCA", rb"[A-Z0-9]{16}(?![A-Za-z0-9])"),
    Format("aws-session-token", b"IQoJb3JpZ2lu FwoGZXIvYXdz", rb"[A-Za-z0-9+/]{80,}=*"),
    Format("bedrock-key", b"ABSKQmVkcm9ja0FQSUtleS bedrock-api-key-", rb"[A-Za-z0-9+/]{40,}=*"),
    Format("github-token", b"ghp_ gho_ ghu_ ghs_ ghr_", rb"[A-Za-z0-9]{30,}"),
    Format("github-token", b"github_pat_", rb"\w{36,}"),
    Format(
        "gitlab-token", b"glpat- gldt- glrt- glptt- gloas- glcbt-", rb"[\w-]{20,}(?:\.\w\w\.\w+)?"
    ),
    Format("slack-token", b"xoxa- xoxb- xoxc- xoxe- xoxp- xoxr- xoxs- xapp-", rb"\d[\w-]{10,}"),
    Format("slack-webhook", b"hooks.slack.com/", rb"(?:services|workflows|triggers)/[\w/]{30,}"),
    Format("discord-webhook", b"discord.com/api/webhooks/", rb"\d{10,24}/[\w-]{40,}"),
    Format("telegram-token", b"api.telegram.org/bot", rb"\d{6,12}:[\w-]{30,}"),
    Format("stripe-key", b"sk_live_ sk_test_ rk_live_ rk_test_", rb"[A-Za-z0-9]{16,}"),
    Format("webhook-secret", b"whsec_", rb"[A-Za-z0-9+/]{24,}=*"),
    Format("npm-token", b"npm_", rb"[A-Za-z0-9]{36,}"),
    Format("pypi-token", b"pypi-Ag", rb"[\w-]{40,}"),
    Format("rubygems-key", b"rubygems_", rb"[0-9a-f]{48}"),
    Format("docker-token", b"dckr_pat_ dckr_oat_", rb"[\w-]{24,}"),
    Format("huggingface-token", b"hf_", rb"[A-Za-z0-9]{30,}"),
    Format("groq-key", b"gsk_", rb"[A-Za-z0-9]{40,}"),
    Format("xai-key", b"xai-", rb"[A-Za-z0-9]{40,}"),
    Format("perplexity-key", b"pplx-", rb"[A-Za-z0-9]{40,}"),
    Format("cerebras-key", b"csk-", rb"[a-z0-9]{40,}"),
    Format("nvidia-key", b"nvapi-", rb"[\w-]{40,}"),
    Format("replicate-token", b"r8_", rb"[A-Za-z0-9]{37,}"),
    Format("tavily-key", b"tvly-", rb"(?:dev-|prod-)?[A-Za-z0-9]{30,}"),
    Format("langsmith-key", b"lsv2_pt_ lsv2_sk_", rb"[0-9a-f_]{32,}"),
    Format("pinecone-key", b"pcsk_", rb"\w{40,}"),
    Format("sendgrid-key", b"SG.", rb"[\w-]{16,32}\.[\w-]{30,}"),
    Format("shopify-token", b"shpat_ shpca_ shppa_ shpss_", rb"[0-9a-fA-F]{32,}"),
    Format("square-token", b"sq0atp- sq0csp-", rb"[\w-]{22,}"),
    Format("digitalocean-token", b"dop_v1_ doo_v1_ dor_v1_", rb"[0-9a-f]{64}"),
    Format("databricks-token", b"dapi", rb"[0-9a-f]{32}(?:-\d)?\b"),
    Format("supabase-key", b"sbp_ sb_secret_", rb"(?=[\w-]{0,40}\d)[\w-]{30,}"),
    Format("vault-token", b"hvs. hvb.", rb"(?=[\w-]{0,40}[A-Z0-9])[\w-]{24,}"),
    Format("doppler-token", b"dp.pt. dp.st. dp.sa.", rb"(?:[\w-]{2,35}\.)?[A-Za-z0-9]{40,}"),
    Format("tailscale-key", b"tskey-", rb"[a-z]{3,8}-\w{8,20}-\w{20,}"),
    Format("linear-key", b"lin_api_", rb"[A-Za-z0-9]{40,}"),
    Format("notion-token", b"ntn_", rb"[A-Za-z0-9]{40,}"),
    Format("figma-token", b"figd_", rb"[\w-]{36,}"),
    Format("atlassian-token", b"ATATT3", rb"[\w=-]{60,}"),
    Format("sentry-token", b"sntrys_ sntryu_", rb"[\w+/=]{50,}"),
    Format("grafana-token", b"glsa_ glc_ey", rb"[\w+/]{36,}=*"),
    Format("postman-key", b"PMAK-", rb"[0-9a-f]{24}-[0-9a-f]{34}"),
    Format("age-key", b"AGE-SECRET-KEY-1", rb"[A-Z0-9]{58}"),
    Format("jwt", b"eyJ", rb"[\w-]{8,4096}+\.(?:ey[\w-]{6,}+|e30|[\w-]*+(?:\.[\w-]++){2})\.[\w-]*"),
)

PREFIXES = tuple(dict.fromkeys(prefix for row in FORMATS for prefix in row.prefixes.split()))

MAY_BE_KEY = re.compile(rb"[\w.+/=:-]{10}")  # after a prefix

_DISTINCTIVE = 7  # a prefix this long is never the end of an ordinary word
_JOINED = re.compile(rb"(?<=[A-Za-z0-9])|(?<=[A-Za-z0-9][_-])")
_ENCODED_SEPARATOR = re.compile(rb"(?:\\[nrt]|%[0-9A-F]{2}|\[[\d;]*m|\\u00[0-9a-f]{2})\Z")
_BASE64 = re.compile(rb"(?=.*[A-Z].*[A-Z])(?=.*\d)[\w+/-]{48}")
_PREFIX = re.compile(b"|".join(map(re.escape, sorted(PREFIXES, key=len))))


def find_key(text: bytes, at: int) -> Found | None:
    """The key that starts at `at`, if one does."""
    prefix = _PREFIX.match(text, at)
    if not prefix:
        return None
    joined = not starts_word(text, at)
    for kind, length, pattern in _patterns(prefix[0]):
        if (length >= _DISTINCTIVE or not joined) and (key := pattern.match(text, at)):
            return Found(at, key.end(), kind, key[0])
    return None


def kind_of(secret: bytes) -> str | None:
    found = find_key(secret, 0)
    return found.kind if found and found.end == len(secret) else None


def starts_word(text: bytes, at: int) -> bool:
    if _JOINED.match(text, at):
        return bool(_ENCODED_SEPARATOR.search(text, max(at - 12, 0), at))
    return at < 48 or text[at - 1] not in b"+/_-" or not _BASE64.match(text, at - 48, at)


@cache
def _patterns(start: bytes) -> list[tuple[str, int, re.Pattern[bytes]]]:
    return [
        (row.kind, len(prefix), re.compile(re.escape(prefix) + row.rest))
        for row in FORMATS
        for prefix in row.prefixes.split()
        if prefix.startswith(start)
    ]

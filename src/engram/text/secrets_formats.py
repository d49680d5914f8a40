"""Finds secrets by their own shape or by the syntax around them: vendors' keys, key blocks, URLs, headers, cards.

Every pattern stays linear: a repeat is bounded, or it is possessive and a look-behind stops it starting mid-word.
"""

import re
from collections.abc import Callable, Iterator

from engram.text.secrets_values import is_name, is_stand_in, looks_made_up

Find = tuple[int, int, str]  # Start, end and label.

# The label, the prefixes with spaces between, and what follows a prefix.
_VENDOR_KEYS = (
    ("Engram token", "engram_", r"[a-f0-9]{2,}+_[a-f0-9]{64}\b"),
    ("GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", r"\w{20,}+"),
    ("GitLab token", "glpat- gldt- glrt- glptt- glcbt- gloas-", r"[\w-]{20,}+(?:\.\w{2}\.\w{9})?"),
    ("Anthropic key", "sk-ant-", r"[\w-]{20,}+"),
    ("OpenRouter key", "sk-or-", r"[\w-]{20,}+"),
    ("OpenAI key", "sk-proj- sk-svcacct- sk-admin-", r"[\w-]{20,}+"),
    ("API key", "sk- sk_", r"[A-Za-z0-9]{20,}+"),
    ("Stripe key", "sk_live_ sk_test_ rk_live_ rk_test_ whsec_", r"[A-Za-z0-9+/]{16,}+=?"),
    ("AWS access key", "AKIA ASIA ABIA ACCA", r"[A-Z0-9]{16}\b"),
    ("AWS Bedrock key", "ABSK", r"[A-Za-z0-9+/=]{60,}+"),
    ("Google API key", "AIza", r"[\w-]{30,}+"),
    ("Google OAuth secret", "GOCSPX- ya29. 1//0", r"[\w-]{24,}+(?:\.[\w-]++)*+"),
    ("Slack token", "xoxb- xoxp- xoxa- xoxr- xoxs- xoxc- xoxe- xapp-", r"\d[\w-]{16,}+"),
    ("Hugging Face token", "hf_", r"[A-Za-z0-9]{30,}+"),
    ("npm token", "npm_", r"[A-Za-z0-9]{30,}+"),
    ("PyPI token", "pypi-AgE", r"[\w-]{40,}+"),
    ("RubyGems key", "rubygems_", r"[a-f0-9]{40,}+"),
    ("Docker token", "dckr_pat_ dckr_oat_", r"[\w-]{20,}+"),
    ("SendGrid key", "SG.", r"[\w-]{16,}+\.[\w-]{16,}+"),
    ("Twilio key", "SK", r"[a-f0-9]{32}\b"),
    ("Shopify token", "shpat_ shpss_ shpca_ shppa_", r"[A-Fa-f0-9]{32,}+"),
    ("Square token", "sq0atp- sq0csp-", r"[\w-]{22,}+"),
    ("DigitalOcean token", "dop_v1_ doo_v1_ dor_v1_", r"[a-f0-9]{40,}+"),
    ("Vault token", "hvs. hvb. hvr.", r"[\w-]{24,}+"),
    ("Databricks token", "dapi", r"[a-f0-9]{32}(?:-\d)?\b"),
    ("Doppler token", "dp.pt. dp.st. dp.sa. dp.ct.", r"[\w.-]{39,}[\w-]"),
    ("Grafana token", "glsa_ glc_", r"[\w+/=]{32,}+"),
    ("Sentry token", "sntrys_ sntryu_", r"[\w+/=]{32,}+"),
    ("Linear key", "lin_api_ lin_oauth_", r"[A-Za-z0-9]{32,}+"),
    ("Notion token", "ntn_ secret_", r"[A-Za-z0-9]{40,}+"),
    ("Atlassian token", "ATATT3 ATCTT3", r"[\w=-]{40,}+"),
    ("Figma token", "figd_", r"[\w-]{32,}+"),
    ("Postman key", "PMAK-", r"[a-f0-9-]{40,}+"),
    ("Supabase key", "sbp_ sb_secret_", r"[\w-]{24,}+"),
    ("PlanetScale token", "pscale_tkn_ pscale_pw_ pscale_oauth_", r"[\w-]{32,}+"),
    ("Netlify token", "nfp_", r"[A-Za-z0-9]{32,}+"),
    ("Fly.io token", "fo1_ fm2_", r"[\w+/=-]{40,}+"),
    ("Pulumi token", "pul-", r"[a-f0-9]{40}\b"),
    ("Tailscale key", "tskey-", r"[\w-]{24,}+"),
    ("1Password token", "ops_eyJ", r"[\w+/=-]{40,}+"),
    ("Groq key", "gsk_", r"[A-Za-z0-9]{40,}+"),
    ("xAI key", "xai-", r"[A-Za-z0-9]{40,}+"),
    ("Perplexity key", "pplx-", r"[A-Za-z0-9]{40,}+"),
    ("Replicate token", "r8_", r"[A-Za-z0-9]{32,}+"),
    ("NVIDIA key", "nvapi-", r"[\w-]{40,}+"),
    ("Pinecone key", "pcsk_", r"\w{40,}+"),
    ("LangSmith key", "lsv2_pt_ lsv2_sk_", r"\w{32,}+"),
    ("Tavily key", "tvly-", r"[\w-]{28,}+"),
    ("private key", "AGE-SECRET-KEY-1", r"[A-Z0-9]{50,}+"),
    ("JSON web token", "eyJ", r"[\w-]{8,}+\.[\w-]{2,}+\.[\w-]{8,}+(?:\.[\w-]{8,}+){0,2}"),
)
# A key may follow an escaped line break or a URL escape, as it does in logged JSON and in links.
_WORD_START = r"(?:(?<![\w-])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"

_KEY_BLOCK = (
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:[^-]|-(?!----))*+-----END [A-Z0-9 ]{1,50}+-----"
    r"|(?:(?:\s|\\[nr])*+(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]*+))++)"  # Cut short.
)
_URL_PASSWORD = r"""://[^\s:/?#"'<>\[\]]{0,256}+:(?!\d{1,5}[/?#,])([^\s/"<>`]{1,512})@(?=[\w\[$<{/])"""
_URL_TOKEN = (
    r"(?i)[?&;#](?:key|auth|sig|code|jwt|pwd|session_?id|(?:x-amz-|x-goog-)?signature"
    r"|[\w-]{0,30}(?:token|api[_-]?key|secret|password))=([\w%.~+/=-]++)"
)
_WEBHOOK = r"(?:hooks\.slack\.com/(?:services|workflows|triggers)|discord(?:app)?\.com/api/webhooks)/([\w/-]{24,}+)"
_AUTHORIZATION = (
    r"""(?i)authorization\\?["']?\]?[ \t]{0,8}[:=,][ \t]{0,8}\\?["'`]?"""
    r"(?:(?:bearer|basic|token|bot|api-?key|negotiate) {1,8})?([\w.~+/|-]{6,}+=*+)(?![(\[])"
)
_CARD = r"(?<![\w.,/=#-])(?<!\d )[2-6]\d{3}(?:\d{9,15}|([ -])\d{4,6}\1\d{4,5}(?:\1\d{4})?)(?![\w-]|[.,]\d| \d{4}\b)"
_CARD_ISSUERS = r"4\d{15}|(?:5[1-5]|2[2-7]|35|6[0245])\d{14}|3[47]\d{13}|3[068]\d{12}|62\d{15,17}"


def _is_literal(value: str) -> bool:
    return not is_stand_in(value)


def _is_token(value: str) -> bool:
    return _is_literal(value) and looks_made_up(value)


def _is_long_token(value: str) -> bool:
    return len(value) >= 12 and _is_token(value)


def _has_key_material(block: str) -> bool:
    return bool(re.search("[A-Za-z0-9+/]{16}", block))


# The label, lower-case hints of which the text must hold one, the pattern (its group is the secret), and a check.
_SYNTAX: tuple[tuple[str, tuple[str, ...], str, Callable[[str], bool]], ...] = (
    ("private key", ("private key",), f"({_KEY_BLOCK})", _has_key_material),
    ("password in a URL", ("://",), _URL_PASSWORD, _is_literal),
    ("token in a URL", ("://",), r"://([\w-]{32,}+)@", _is_token),
    ("token in a URL", ("://",), _URL_TOKEN, _is_long_token),
    ("webhook address", ("hooks.slack", "/api/webhooks"), _WEBHOOK, _is_token),
    ("Telegram bot token", (":aa",), r"(?<!\d)(\d{8,10}:AA[\w-]{30,}+)", _is_literal),
    ("Authorization header", ("authorization",), _AUTHORIZATION, _is_token),
    ("bearer token", ("bearer ",), r"(?i)\bbearer ([\w.~+/|-]++=*+)", _is_long_token),
    ("cookie", ("cookie:",), r"(?i)\bcookie: ?([\w.-]{1,64}+=[^\s\"'`;]++(?:; ?[\w.-]++=[^\s\"'`;]++)*+)", _is_token),
    ("password", ("curl ",), r"""\s(?:-u ?|--user[ =])["']?[\w.@-]{1,64}+:(?!\d++\s)([^\s"'`]++)""", _is_literal),
    ("password", ("mysql", "mariadb"), r"""\b(?:mysql|mariadb)[^\n|;]{0,200}? -p["']?([^\s"'`]++)""", _is_literal),
    (
        "password",
        ("sshpass", " login "),
        r"""(?:sshpass|docker login[^\n]{0,200}?) -p ?["']?([^\s"'`]++)""",
        _is_literal,
    ),
    (
        "password",
        ("identified by", "password '"),
        r"(?:(?i:identified by|with password)|PASSWORD) '([^'\n]++)'",
        _is_literal,
    ),
    ("password", ("</password>",), r"(?i)<password>([^<\n]++)</password>", _is_literal),
)


def find_formats(text: str, lowered: str) -> Iterator[Find]:
    """Yield the secrets that need no telling name. `re` caches each pattern when its hint first shows up."""
    yield from _find_vendor_keys(text)
    for label, hints, pattern, is_secret in _SYNTAX:
        if any(hint in lowered for hint in hints):
            for match in re.finditer(pattern, text, re.ASCII):
                if is_secret(match[1]):
                    yield match.start(1), match.start(1) + len(match[1].rstrip(".")), label
    if re.search(r"\d{4}[ -]?\d{4}", text):
        for match in re.finditer(_CARD, text, re.ASCII):
            if _is_card_number(re.sub(r"\D", "", match[0])):
                yield *match.span(), "card number"


def _find_vendor_keys(text: str) -> Iterator[Find]:
    for label, prefixes, body in _VENDOR_KEYS:
        for prefix in prefixes.split():
            if prefix in text:
                for match in re.finditer(f"{_WORD_START}{re.escape(prefix)}({body})", text, re.ASCII):
                    if not _is_sample_key(match[1]):
                        yield *match.span(), label


def _is_sample_key(body: str) -> bool:
    """Documentation writes `xxxxxxxx` or `your-key-here` after the prefix."""
    return "xxxxxxxx" in body.lower() or (bool(re.search("[_-]", body)) and is_name(body) and body.islower())


def _is_card_number(digits: str) -> bool:
    """Whether an issuer uses this prefix and length, and the Luhn sum holds."""
    if not re.fullmatch(_CARD_ISSUERS, digits):
        return False
    weighted = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return sum(sum(divmod(number, 10)) for number in weighted) % 10 == 0

"""Finds secrets by their own shape or by the syntax around them: vendors' keys, key blocks, URLs, headers, cards.

Every pattern stays linear: a repeat is bounded, or it is possessive and a look-behind stops it starting mid-word.
"""

import re
from binascii import a2b_base64
from collections.abc import Callable, Iterator

from engram.language.secrets.values import is_name, is_stand_in, looks_chosen, looks_made_up, looks_random
from engram.language.words import STOP_WORDS

Find = tuple[int, int, str]  # Start, end and label.

# The label, the prefixes with spaces between, and what follows a prefix.
_VENDOR_KEYS = (
    ("Engram token", "engram_", r"[a-f0-9]{2,}+_[a-f0-9]{64}\b"),
    ("GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", r"\w{20,}+"),
    (
        "GitLab token",
        "glpat- gldt- glrt- glptt- glcbt- gloas- glft- glffct- glimt- glagent- glsoat- GR1348941",
        r"[\w-]{20,}+(?:\.\w{2}\.\w{9})?",
    ),
    ("Anthropic key", "sk-ant-", r"[\w-]{20,}+"),
    ("OpenRouter key", "sk-or-", r"[\w-]{20,}+"),
    ("OpenAI key", "sk-proj- sk-svcacct- sk-admin-", r"[\w-]{20,}+"),
    ("API key", "sk- sk_", r"[A-Za-z0-9]{20,}+"),
    ("Stripe key", "sk_live_ sk_test_ rk_live_ rk_test_ sk_prod_ rk_prod_ whsec_", r"[A-Za-z0-9+/]{16,}+=?"),
    ("AWS access key", "AKIA ASIA ABIA ACCA", r"[A-Z0-9]{16}\b"),
    ("AWS Bedrock key", "ABSK bedrock-api-key-", r"[A-Za-z0-9+/=]{60,}+"),
    ("Google API key", "AIza", r"[\w-]{30,}+"),
    ("Google OAuth secret", "GOCSPX- ya29. 1//0", r"[\w-]{24,}+(?:\.[\w-]++)*+"),
    ("Slack token", "xoxb- xoxp- xoxa- xoxr- xoxs- xoxc- xoxe- xoxo- xapp-", r"\d[\w-]{16,}+"),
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
    ("Fly.io token", "fo1_ fm1a_ fm1r_ fm2_", r"[\w+/=-]{40,}+"),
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
    ("1Password key", "A3-", r"[A-Z0-9]{6}-[A-Z0-9-]{29,30}\b"),
    ("Airtable token", "pat", r"[A-Za-z0-9]{14}\.[a-f0-9]{64}\b"),
    ("JSON web token", "eyJ", r"[\w-]{8,}+\.[\w-]{2,}+\.[\w-]{8,}+(?:\.[\w-]{8,}+){0,2}"),
)
# Rarer vendors. Their prefixes also start ordinary names, so the rest has to look generated.
_OTHER_PREFIXES = (
    "p8e- LTAI AKCp cmVmd CLOJARS_ dnkey- duffel_ dt0c01. EZAK EZTK EAAA EAAB EAAC EAAG EAAM FLWSECK fio-u-"
    " eyJrIjoi ZXlK"
    " HRKU- api_org_ ico- s-s4t2 NRAK- NRII- API- sha256~ pnu_ rdme_ tk-us- xkeysib- sm_aat_ sm_pat_ sm_sat_ shippo_"
    " squ_ sqp_ sqa_ sgp_ tfp_ AQVN key- v1.0- sl. pat. sat. re_ sk- sk. pat- phx_ napi_ rnd_ LS0tLS1CRUdJTi"
)
# A key may follow an escaped line break or a URL escape, as it does in logged JSON and in links.
_WORD_START = r"(?:(?<![\w-])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"

_KEY_BLOCK = (
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:[^-]|-(?!----))*+-----END [A-Z0-9 ]{1,50}+-----"
    r"|(?:(?:\s|\\[nr])*+(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]*+))++)"  # Cut short.
)
_URL_PASSWORD = (
    r"""://[^\s:/?#"'<>\[\]]{0,256}+:(?!(?:80|443|\d{4,5})(?:[/?#,)]|\\n)"""
    r"""|\$\{)([^\s"<>`]{1,256}?)@(?=[\w\[$<{/][^\s@/"']{0,256}+(?!@))"""
)
# Without a scheme: Go's MySQL driver, Oracle, and what people write for short.
_DSN_PASSWORD = (
    r"""(?:(?<![\w/.:-])[\w.-]{1,64}+:(?=[^\s"'`]{1,128}?@(?:/\w|tcp\(|unix\(|[\w.-]{1,100}+:\d{2,5}\b))(?!//)"""
    r"""|(?:sqlplus|thin:|expdp|impdp) ?\w{1,64}+/)([^\s"'`]{1,128})@"""
)
_ARGUMENT = r"""((?<=')[^'\n]{1,200}+(?=')|(?<=")[^"\n]{1,200}+(?=")|[^\s"'`-][^\s"'`]*+)"""
# Programs, and what stands before the password among their arguments.
_FLAGS = (
    ("mysql mysqldump mysqladmin mariadb 7z 7za unrar", r"-p"),
    ("sshpass mongo mongosh mongodump mongorestore mongoexport mongoimport login", r"-p ?"),
    ("redis-cli valkey-cli keydb-cli", r"(?:-a|--pass|AUTH) "),
    ("sqlcmd bcp isql osql zip unzip mosquitto_pub mosquitto_sub ipmitool", r"-P ?"),
    ("ldapsearch ldapadd ldapmodify ldapwhoami add-generic-password", r"-w "),
    (
        "curl http https smbclient lftp",
        r"""(?:-[uUa] ?|--(?:proxy-)?(?:user|auth)[ =])["']?[\w.@\\-]{0,64}+[:%,](?!\d++\s|//)""",
    ),
    ("snmpwalk snmpget snmpset", r"-[AXc] "),
    ("openssl", r"(?:-k |pass:)"),
    ("ssh-keygen", r"-[NP] "),
    ("htpasswd", r"-\w{0,4}b\w{0,4} \S++ \S++ "),
    ("rabbitmqctl", r"(?:add_user|change_password) \S++ "),
    ("secret secrets secretsmanager", r"(?:--body|-b|--secret-string|--value)[ =](?![\"']?\{)"),
    ("ConvertTo-SecureString", r"(?:-String )?(?=[\"'])"),
)
_PIPED = (
    r"""\b(?:echo|printf) (?:-n )?["']?(?:\w{1,32}:)?([^\s"'|]{1,200}+)["']? ?\|"""
    r"[^\n|]{0,120}?(?:-stdin|sudo -S|chpasswd|--with-token|secrets? (?:put|set|create))"
)
_PAIR = r"""(?i)(?:auth ?= ?|basic_?auth|\.login|credential)\(["'][^"'\n]{1,100}+["'], ?["']([^"'\n]++)["']"""
_PASSPHRASE = r"(?m)(?i:passphrase|(?:my|our|wi-?fi|master) password)(?: is:?|:) ((?:[a-z]{3,12} ){2,7}[a-z]{3,12})\.?$"
_SEED_PHRASE = (
    r"""(?i)(?:mnemonic|(?:seed|recovery) (?:phrase|words))(?: is)?["']? ?[:=]?\s{0,4}["']?("""
    r"""(?:[a-z]{3,8} ){11,23}[a-z]{3,8})\b"""
)
_URL_TOKEN = (
    r"(?i)[?&;#](?:key|auth|sig|code|jwt|pwd|appid|(?:x-amz-|x-goog-)?signature"
    r"|[\w-]{0,30}(?:token|api[_-]?key|secret|password))=([\w%.~+/=-]++)"
)
_WEBHOOK = (
    r"(?:hooks\.slack\.com/(?:services|workflows|triggers)|discord(?:app)?\.com/api/webhooks|office\.com/webhookb2)"
    r"/([\w/@-]{24,}+)"
)
_AUTHORIZATION = (
    r"""(?i)authorization\\?["']?\]?[ \t]{0,8}[:=,][ \t]{0,8}\\?["'`]?"""
    r"(?:[a-z-]{3,16}+ {1,8})?([\w.~+/|-]{6,}+=*+)(?![(\[])"
)
_CARD = r"(?<![\w.,/=#-])(?<!\d )[2-6]\d{3}(?:\d{9,15}|([ -])\d{4,6}\1\d{4,5}(?:\1\d{4})?)(?![\w-]|[.,]\d| \d{4}\b)"
_CARD_ISSUERS = r"4\d{15}|(?:5[1-5]|2[2-7]|35|6[0245])\d{14}|3[47]\d{13}|3[068]\d{12}|62\d{15,17}"


def _is_literal(value: str) -> bool:
    return not is_stand_in(value)


def _is_token(value: str) -> bool:
    return _is_literal(value) and looks_made_up(value)


def _is_long_token(value: str) -> bool:
    return len(value) >= 12 and _is_token(value)


def _is_word_list(words: str) -> bool:
    return STOP_WORDS.isdisjoint(words.split()) if words.count(" ") < 11 else not {"the", "and"} & {*words.split()}


def _is_encoded_login(value: str) -> bool:
    try:
        return bool(re.fullmatch(rb"[!-~]+?:[ -~]++\n?", a2b_base64(value[:400] + "==")))
    except ValueError:
        return False


def _has_key_material(block: str) -> bool:
    return bool(re.search("[A-Za-z0-9+/]{16}", block))


# The label, lower-case hints of which the text must hold one, the pattern (its group is the secret), and a check.
_SYNTAX: tuple[tuple[str, tuple[str, ...], str, Callable[[str], bool]], ...] = (
    ("private key", ("private key",), f"({_KEY_BLOCK})", _has_key_material),
    ("password in a URL", ("://",), _URL_PASSWORD, _is_literal),
    ("token in a URL", ("://",), r"://([\w-]{32,}+)@", _is_token),
    ("token in a URL", ("://",), _URL_TOKEN, _is_long_token),
    ("webhook address", ("hooks.slack", "/api/webhooks", "webhookb2"), _WEBHOOK, _is_token),
    ("Telegram bot token", (":aa",), r"(?<!\d)(\d{8,10}:AA[\w-]{30,}+)", _is_literal),
    ("Authorization header", ("authorization",), _AUTHORIZATION, _is_token),
    ("bearer token", ("bearer ",), r"(?i)\bbearer ([\w.~+/|-]++=*+)", _is_long_token),
    ("cookie", ("cookie:",), r"(?i)\bcookie: ?([\w.-]{1,64}+=[^\s\"'`;]++(?:; ?[\w.-]++=[^\s\"'`;]++)*+)", _is_token),
    ("password in a URL", ("@",), _DSN_PASSWORD, _is_literal),
    ("password", ("echo ", "printf "), _PIPED, _is_literal),
    (
        "password",
        ("identified ", "password '"),
        r"""(?:(?i:identified (?:with \w++ )?by|(?:with|encrypted|login) password)|PASSWORD) ['"]([^'"\n]++)['"]""",
        _is_literal,
    ),
    ("password", ("auth", "login(", "credential("), _PAIR, _is_literal),
    ("password", (":5432:", ":*:"), r"(?m)^[\w.*-]++:(?:5432|\*):[\w*-]++:[\w*-]++:(\S++)", _is_literal),
    ("password", ("machine ",), r"\bmachine \S++\s++login \S++\s++password (\S++)", _is_literal),
    ("password", ("auth",), r"""auth\\?["']? ?[:=] ?\\?["']?([A-Za-z0-9+/]{8,}+=*+)""", _is_encoded_login),
    ("password", ("pass",), _PASSPHRASE, _is_word_list),
    ("password", ("identified by",), r"(?i)identified by (\w[^\s;]++)", looks_chosen),
    ("password hash", ("$",), r"(\$(?:2[aby]|apr1|[156y]|argon2id?)\$[\w./$=,+]{24,}+)", _is_token),
    ("recovery phrase", ("mnemonic", "seed ", "recovery "), _SEED_PHRASE, _is_word_list),
    ("Azure secret", ("q~",), r"(?<![\w~.])([\w~.]{3}\dQ~[\w~.-]{31,}+)", _is_token),
    ("Terraform token", (".atlasv1.",), r"\b(\w{14}\.atlasv1\.[\w=-]{40,}+)", _is_token),
    ("Mailchimp key", ("-us",), r"\b([a-f0-9]{32}-us\d\d?)\b", _is_token),
    ("Discord token", (".",), r"(?<![\w.-])([MNO][\w-]{22,27}+\.[\w-]{6,7}+\.[\w-]{27,}+)", looks_random),
)


def find_formats(text: str, lowered: str) -> Iterator[Find]:
    """Yield the secrets that need no telling name. `re` caches each pattern when its hint first shows up."""
    yield from _find_vendor_keys(text)
    yield from _find_arguments(text)
    if "Secret" in text:
        yield from _find_in_manifests(text)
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
    for prefix in _OTHER_PREFIXES.split():
        if prefix in text:
            for match in re.finditer(rf"{_WORD_START}{re.escape(prefix)}([\w.+/=-]{{16,}}+)", text, re.ASCII):
                if looks_random(match[1]):
                    yield match.start(), match.start() + len(match[0].rstrip(".")), "API key"


def _find_arguments(text: str) -> Iterator[Find]:
    for programs, flag in _FLAGS:
        if any(f"{program} " in text for program in programs.split()):
            command = rf"(?<![\w-])(?:{programs.replace(' ', '|')})(?= )(?:[^\n|;&`]|(?<=\\)\n){{0,200}}? {flag}"
            for match in re.finditer(rf"""{command}["']?{_ARGUMENT}""", text):
                if _is_literal(match[1]) and not re.fullmatch(r"[\d.:]*:\d++", match[1]):  # Docker's ports.
                    yield *match.span(1), "password"


def _find_in_manifests(text: str) -> Iterator[Find]:
    """All the data of a Kubernetes Secret, whatever its keys are called."""
    if not re.search(r"""kind"?: *+["']?Secret\b""", text):
        return
    blocks = r"""(?m)^( *+)(?:stringD|d)ata: *+\r?\n(?:\1 ++\S.*+\n?)++|"(?:stringD|d)ata": *+\{[^{}]*+"""
    for block in re.finditer(blocks, text):
        for entry in re.compile(r"""[\w"]: *+["']?([^\s"'{|>][^\n"']*+)""").finditer(text, *block.span()):
            if _is_literal(entry[1]):
                yield *entry.span(1), "secret"


def _is_sample_key(body: str) -> bool:
    """Documentation writes `xxxxxxxx` or `your-key-here` after the prefix."""
    return "xxxxxxxx" in body.lower() or (bool(re.search("[_-]", body)) and is_name(body) and body.islower())


def _is_card_number(digits: str) -> bool:
    """Whether an issuer uses this prefix and length, and the Luhn sum holds."""
    if not re.fullmatch(_CARD_ISSUERS, digits):
        return False
    weighted = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return sum(sum(divmod(number, 10)) for number in weighted) % 10 == 0

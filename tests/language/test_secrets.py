"""Fake keys are put together from pieces, so that secret scanners do not take them for real ones."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engram.language.secrets import redact, redact_data

NOISE = "q7Rv2LmX9cTb4WzK1nHs8YdF3gJp6AeU5oNi0BxC"
KEY_BEGIN, KEY_END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))


@pytest.mark.parametrize(
    ("key", "label"),
    [
        ("gh" + "p_" + NOISE[:36], "GitHub token"),
        ("github" + "_pat_" + NOISE + "_" + NOISE, "GitHub token"),
        ("gl" + "pat-" + NOISE[:20], "GitLab token"),
        ("sk-" + "ant-api03-" + NOISE, "Anthropic key"),
        ("sk-" + "proj-" + NOISE, "OpenAI key"),
        ("sk_" + "live_" + NOISE[:24], "Stripe key"),
        ("AK" + "IA" + NOISE[:16].upper(), "AWS access key"),
        ("AI" + "za" + NOISE[:35], "Google API key"),
        ("xo" + "xb-1234-" + NOISE, "Slack token"),
        ("h" + "f_" + NOISE[:34], "Hugging Face token"),
        ("ey" + f"J{NOISE}.{NOISE}.{NOISE}", "JSON web token"),
        (f"{KEY_BEGIN}\nProc-Type: 4,ENCRYPTED\n\n{NOISE}\n{KEY_END}", "private key"),
        (f"{KEY_BEGIN}\n{NOISE}\n{NOISE}", "private key"),
        ("4242 " * 3 + "4242", "card number"),
        ("3782" + "822463" + "10005", "card number"),
    ],
)
def test_a_known_format_is_removed_and_named(key, label):
    assert redact(f"Try {key}, then retry.") == ("Try [REDACTED], then retry.", [label])
    assert redact(f"请用{key}登录")[0] == "请用[REDACTED]登录"


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("export LEDGER_TOKEN=§", "plum.otter.ridge"),
        ("export LEDGER_TOKEN=§ && make", "v2.k81x.Qz"),
        ("DB_PASS=§ make test", "otter"),
        ("PGPASSWORD=§ psql", "otter"),
        ("DB_PASSWORD=§", "Ott3r(pond"),
        ("DB_PASSWORD=§", "$2b$12$" + NOISE),
        ("(with DB_PASSWORD=§)", "otter7!"),
        ("STRIPE_KEY=§", NOISE),
        ("API_TOKEN=§ next", NOISE * 20),
        ('{"clientSecret": "§", "port": 1}', "plum-otter"),
        (r"{\"password\": \"§\"}", "otter"),
        ("password = '§'", "plum otter ridge"),
        ('api_key: str = "§"', NOISE),
        ("db:\n  password: §\n  port: 1", "otter"),
        ("- **Password:** §", "otter#22"),
        ("Server=db;Password=§;Timeout=5", "otter9"),
        ("deploy --api-key § --force", NOISE),
        ("deploy --password=§", "otter"),
        ("mysql -u root -p§ shop", "otter9"),
        ("curl -u ana:§ https://example.com", "otter9"),
        ("postgres://ana:§@db.example.com/shop", "p@ss:w0rd"),
        ("redis://:§@cache:6379", "otter"),
        ("https://example.com/a?access_token=§&page=2", NOISE),
        ("https://example.com/a?sv=1&sig=§", NOISE),
        ("Authorization: Basic §", NOISE + "=="),
        ('-H "X-Api-Key: §"', NOISE),
        ("the wifi password is §", "hunter2!x"),
        ("The password for the staging box is §.", "0tterP0nd"),
        ("I changed the password to § today", "otter#22"),
        ("my password is §.", "swordfish"),
        ('the passphrase is "§"', "plum otter ridge"),
        ("My PIN is §.", "4821"),
        ("use the token § for now", NOISE),
        ("数据库密码是§，别外传", "otter99"),
        ("DB_PASSWORD_PROD=§", "otter"),
        ("API_TOKEN_2=§", NOISE),
        ("db_password_billing: §", "otter#22"),
        ("env:\n  - name: DB_PASSWORD\n    value: §\n  - name: PORT\n    value: 80", "otter"),
        ('{"name": "API_KEY", "value": "§"}', "plum-otter"),
        ("kind: Secret\ndata:\n  dsn: §\ntype: Opaque", "b3R0ZXI="),
        ("    client-key-data: §", NOISE + "=="),
        ('{"auths": {"ghcr.io": {"auth": "§"}}}', "YW5hOm90dGVy"),
        ('"SecretString": "§"', "plum-otter"),
        ("app:§@tcp(db:3306)/shop", "otter"),
        ("postgres://ana:§@db/shop", "ot/ter#9"),
        ("postgres://ana:§@db/shop", "12/ab#cd"),
        ("redis-cli -h cache -a § ping", "otter"),
        ("sqlcmd -S db -U sa -P '§'", "plum otter"),
        ("echo § | docker login -u ana --password-stdin", "otter"),
        ("Passwort: §", "otter"),
        ("mon mot de passe est §", "loutre"),
        ("my password is §", "wintergarden"),
        ("the staging password is §, try it", "wintergarden"),
        ("log in with ana / §", "0tterP0nd"),
        ("§ is the password", "0tterP0nd"),
        ("here's the key for datadog:\n§", "9fceb02d0ae598e95dc970b74767f193"),
        ("| user | password |\n|---|---|\n| ana | § |", "otter99"),
        ('<add key="ClearTextPassword" value="§" />', "otter"),
        ("<db-password>§</db-password>", "otter"),
        ("define('DB_PASSWORD', '§');", "otter"),
        ('variable "db_password" {\n  default = "§"\n}', "otter"),
        ('variable "db_password" {\n  type = string\n  sensitive = true\n  default = "§"\n}', "otter"),
        ("GRAPH_AUTH: §", "admin/otter208"),
        ("ssh to the box, user ana pw §", "otterpond"),
        ("Unzip it with `§` as the password.", "otterpond"),
        ("here is the access token\n\n§", "3f9a" * 8),
        ("接口密钥：§，谢谢", "3f9a" * 8),
        ('secret = process.env.COOKIE_SECRET || "§";', "otterpond"),
        ('new mysqli("localhost", "root", "§", "shop")', "otter-99"),
        ("The key has a passphrase, it's §", "otterpond"),
        ('<property name="connection.password">§</property>', "otterpond"),
        ("<key>ClientSecret</key>\n<string>§</string>", "otter99"),
        ("page.getByLabel('Password').fill('§')", "otter_99"),
        ("storePassword '§'", "otter_99"),
        ("jwt.sign({ id: 1 }, '§')", "otterpond"),
        ("ENV API_TOKEN §", NOISE),
        ("password: >-\n  §\nport: 1", "otter99"),
        ("db:5432:shop:ana:§", "otter"),
        ("requirepass §", "otter"),
        ('get(url, auth=("ana", "§"))', "otter"),
        ("DB_PASSWORD=§ and so I tried §", "0tterP0nd"),
    ],
)
def test_only_the_value_is_removed(template, secret):
    clean, labels = redact(template.replace("§", secret))
    assert clean == template.replace("§", "[REDACTED]")
    assert len(labels) == 1
    assert redact(clean) == (clean, [])


@pytest.mark.parametrize(
    "text",
    [
        "the token lives in the vault",
        "The password is required. My password is wrong. The secret is out.",
        "The token is base64-encoded, and the password is SHA-256 hashed.",
        "Password: must be long enough",
        "Fixed in 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "request 123e4567-e89b-42d3-a456-426614174000 at 1735689600000",
        "order 4242 4242 4242 4243",
        "max_tokens=4096 MAX_TOKEN=4096 token_count: 123456",
        "API_KEY=$API_KEY TOKEN=${CI_TOKEN} SECRET=$(pass show db) PASSWORD=<your password>",
        "token: ${{ secrets.GITHUB_TOKEN }}",
        "OPENAI_API_KEY=sk-... GITHUB_TOKEN=your_token_here",
        "def login(password: str, token: Optional[str] = None, secret: SecretStr): ...",
        "connect(password=password, api_key=settings.api_key, token=get_token())",
        'password = os.environ["DB_PASSWORD"]',
        "PASSWORD_FILE=/run/secrets/db private_key: ~/.ssh/id_ed25519 PWD=/srv/app",
        "postgres://ana:${DB_PASSWORD}@db/shop and http://localhost:3000/@vite/client",
        "git@example.com:team/app.git and ssh://git@example.com:22/app",
        "Authorization: Bearer <token>",
        "eos_token='</s>', cache_key='user:42', credentials: 'include'",
        "Never use the --password flag",
        "--- PASS: TestLogin2 (0.01s)",
        "docker login --password-stdin; gh auth login --with-token < token.txt",
        "use Visibility<Private> for helpers, and never export them",
        "Key<private>, Vec::<Private>::new() and the `<private>` tag",
        "the API key was rotated in commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      name: db-login\n      key: password",
        "PASSWORD_MIN_LENGTH=12 TOKEN_TTL_SECONDS=3600 SECRET_NAME=prod-db-2",
        "docker run -p 8080:80 mongo && mysql -P 3306 -p shop && mkdir -p out",
        "pull node:20@sha256:9fceb02d0ae598e95dc970b74767f193 from http://localhost:3000/a@b",
        "The password is hashed with bcrypt, and the password is missing.",
        "task-runner-with-a-long-name, sk-learn and hf_hub_download",
    ],
)
def test_ordinary_text_is_untouched(text):
    assert redact(text) == (text, [])


@pytest.mark.parametrize(
    ("text", "public"),
    [
        ("a<private>b</private>c", "ac"),
        ("a<PRIVATE>b\nb</Private >c", "ac"),
        ("a<private>b<private>b</private>b</private>c", "ac"),
        ("a<private>b\nnever closed", "a"),
        ("a<pri<private>b</private>vate>b", "a"),
    ],
)
def test_private_text_vanishes(text, public):
    assert redact(text) == (public, ["private text"])


def test_rarer_vendors_keys_are_removed():
    """Prefixes, alphabets and lengths as gitleaks' rules give them. The values are made up here."""
    shapes = {
        "0123456789abcdef": "dapi:32 doo_v1_:64 glptt-:40 pul-:40 rubygems_:48 shpat_:32 shippo_live_:40 sgp_:40"
        " sntryu_:64 s-s4t2ud-:64 xkeysib-:64 v1.0-:170 SK:32",
        "abcdefghijklmnopqrstuvwxyz0123456789": "p8e-:32 CLOJARS_:60 rdme_:70 tfp_:59 dnkey-:78 squ_:40",
        "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567": "API-:26 NRAK-:27 ASIA:16",
        NOISE: "AKCp:69 cmVmd:59 ABSK:110 4b1d:38 dp.pt.:43 duffel_live_:43 dt0c01.:88 EZAK:54 EAAM:100 fm1a_:100"
        " fio-u-:64 glffct-:20 glimt-:25 glagent-:50 glsoat-:20 GR1348941:20 eyJrIjoi:70 HRKU-AA:58 api_org_:34 ico-:32"
        " LTAI:20 lin_api_:40 ntn_:46 sha256~:43 pplx-:48 pnu_:36 tk-us-:48 sm_pat_:16 EAAA:60 sk_prod_:24 hvb.:140"
        " AQVN:36 sl.:135",
    }
    chance = random.Random(0)
    for letters, listed in shapes.items():
        for prefix, length in (each.split(":") for each in listed.split()):
            key = prefix + "".join(chance.choices(letters, k=int(length)))
            assert redact(f"Try {key} now")[0] == "Try [REDACTED] now", prefix


def test_a_random_id_names_a_session_and_is_a_secret_as_a_prompt(memory):
    turn = memory.log(NOISE, session=f"user:{NOISE}")
    assert (turn.text, turn.session) == ("[REDACTED]", f"user:{NOISE}")


def test_nested_data_is_redacted_and_the_original_kept():
    data = {"db": [{"password": "otter", "port": 5432}], "note": "a<private>b</private>", "token": None, "key": "slug"}
    clean, labels = redact_data(data)
    assert clean == {"db": [{"password": "[REDACTED]", "port": 5432}], "note": "a", "token": None, "key": "slug"}
    assert labels == ["password", "private text"]
    assert data["db"][0]["password"] == "otter"
    assert redact_data(clean) == (clean, [])


def test_secret_keys_keep_their_separate_values():
    clean, _ = redact_data({"gh" + "p_" + NOISE: 1, "gh" + "o_" + NOISE: 2})
    assert NOISE not in str(clean)
    assert list(clean.values()) == [1, 2]


PIECES = ["password", "API_TOKEN", " is ", "=", ": ", '"', " ", "\n", "://", "@", "a", "x1!", ".", "<private>", NOISE]


@given(st.lists(st.sampled_from([*PIECES, "</private>", "gh" + "p_", KEY_BEGIN, KEY_END]) | st.text(max_size=2)))
def test_redacting_twice_changes_nothing(pieces):
    clean, _ = redact("".join(pieces))
    assert redact(clean) == (clean, [])


def test_real_developer_notes_lose_nothing_but_passwords(shared_dir):
    notes = json.loads((shared_dir / "data/coding-memories/memories.json").read_text(encoding="utf-8"))
    changed = [note["content"] for note in notes if redact(note["content"])[1]]
    assert all("PASSWORD=" in text for text in changed)

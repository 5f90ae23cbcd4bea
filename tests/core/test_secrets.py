import time

import pytest

from fourstate.core.secrets import hide_secrets, secrets_in

RANDOM = "Zq7Lw2Xv9Bn4Mk8Rt5Yp3"


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ('OpenAI("{}")', f"sk-{RANDOM}"),
        ("bad key {}.", "sk-ant-api03-made-up"),
        ("{}", f"ghp_{RANDOM}"),
        ("id {} refused", "AKIA" + "Q7" * 8),
        ("GET /v1?key={}&n=1", RANDOM),
        ("Authorization: Bearer {}", RANDOM),
        ("{{'x-api-key': '{}'}}", RANDOM),
        ('{{\\"access_token\\":\\"{}\\"}}', RANDOM),
        ("AWS_SECRET_ACCESS_KEY={} ./send", f"{RANDOM}/+a"),
        ("send --api-key {} now", RANDOM),
        ("connect(password='{}')", "horse"),
        ("host=db password={} user=me", "horse"),
        ("postgresql://me:{}@db/x", "horse"),
        ("postgresql://me@x.example:{}@db/x", "ho@rse"),
        (r"https:\/\/me:{}@db", "horse"),
        ("https://{}@git.example/x", RANDOM),
        (r"refused:\n{}", f"sk-{RANDOM}"),
        ("Bearer%20{}", f"sk-{RANDOM}"),
        ("{}", f"whsec_{RANDOM}"),
        ("{}", f"SG.{RANDOM}a.{RANDOM * 2}"),
        ("https://hooks.slack.com/services/T1/B2/{}", RANDOM),
        ("Authorization: token {}", RANDOM),
        ("Authorization: {}", RANDOM),
        ("Cookie: session={}; a=b", RANDOM),
        ("API key: {}", RANDOM),
        ("SECRET_KEY_BASE={}", RANDOM),
        ("&X-Amz-Signature={}", RANDOM),
        ('os.environ["API_KEY"] = "{}"', RANDOM),
        ("['--password', '{}']", RANDOM),
        ("<password>{}</password>", RANDOM),
        ("login me password {}", RANDOM),
        ("'password' => '{}',", "two, or three words"),
        ("DB_PASS={} run", "horse"),
        ("os.getenv('DB_PASSWORD', '{}')", "horse"),
        ("os.environ.get('DB_PASSWORD') or '{}'", "horse"),
        ('os.environ.get("API_TOKEN", "{}")', RANDOM),
        ("curl -sS -u me:{} https://x.example", "horse"),
        ("['curl', '--user', 'me:{}', 'x']", "horse"),
        ("mysqldump -u me -p{} db", "horse"),
        ("sshpass -p '{}' ssh host", "horse"),
        ("Uid=me;Pwd={};", "horse"),
        ("-----BEGIN PGP PRIVATE KEY BLOCK-----{}-----END", f"\n{RANDOM}\n"),
        ("-----BEGIN RSA PRIVATE KEY-----{}-----END RSA PRIVATE KEY-----", f"\n{RANDOM}\n"),
    ],
)
def test_a_secret_is_hidden_and_its_surroundings_are_kept(around, secret):
    assert hide_secrets(around.format(secret)) == around.format("[hidden]")


@pytest.mark.parametrize(
    "text",
    [
        "task-1 of risk-assessment-2027-quarter-1",
        "sk-learn-classifier-comparison",
        "max_tokens=100000000, input_tokens: 12345678",
        "Unexpected token: undefined",
        "KeyError: 'customer_id_2027'",
        "Wrong password: try again",
        "settings.get('eos_token', '</s>'), os.getenv('SORT_KEY', 'name')",
        "s3_key: data/2027/file1.csv",
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "https://example.com:8080/a@b",
        '{"url":"http://db:80","mail":"a@b"}',
        "token_type=bearer expires_in=3600",
        "curl -u me:$PASSWORD x; docker run -u 1000:1000 image",
        "mysql -u me -p -P3306 db && mkdir -pv out",
        "PWD=/home/me/job2027",
        "TOKEN_URL=auth2027.example",
        'input("Your password: ") + suffix("x")',
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert hide_secrets(text) == text


def test_a_variables_value_is_known_by_its_name():
    environment = {"A_TOKEN": "plainwords", "PWD": "/home/me/job", "TOKEN_COUNT": "123456789", "B_KEY": "on"}
    assert secrets_in(environment) == ["plainwords"]
    assert secrets_in({"DATABASE_URL": "postgres://me:plainwords@db/x", "SORT_KEY_2": "customer"}) == ["plainwords"]
    assert secrets_in({"CACHE_KEY_SECRET": "plainwords"}) == ["plainwords"]


@pytest.mark.parametrize("piece", ["sk-", "token=", "://a:", "eyJ-", "--a", "password='a", "SG.", "authorization: a"])
def test_time_is_linear(piece):
    began = time.process_time()
    hide_secrets(piece * 20_000)
    assert time.process_time() - began < 3

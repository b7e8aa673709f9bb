"""Identities, federation files and deployed policies. No server runs here."""

import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from cryptography import x509

from protocol.transport.roster import Address, Roster
from site_agent.governance.policy_files import read_policy
from tests.support.cases import mixed_table, write
from tests.support.federation import Federation


@pytest.fixture
def federation():
    return Federation("parties", write({"bank": mixed_table(0)}))


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_an_identity_is_a_private_key_and_a_certificate_that_can_sign_no_other(cli):
    assert cli("identity", "bank", "--out=keys", "--days=10").status == 0
    assert Path("keys/bank.key").stat().st_mode & 0o777 == 0o600
    ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain("keys/bank.crt", "keys/bank.key")
    certificate = x509.load_pem_x509_certificate(Path("keys/bank.crt").read_bytes())
    assert not certificate.extensions.get_extension_for_class(x509.KeyUsage).value.key_cert_sign
    assert abs(certificate.not_valid_after_utc - datetime.now(UTC) - timedelta(10)) < timedelta(hours=1)


@pytest.mark.parametrize("existing", ["bank.key", "bank.crt"])
def test_an_identity_overwrites_nothing_and_leaves_no_half(cli, existing):
    Path("keys").mkdir()
    Path("keys", existing).write_text("precious")
    cli("identity", "bank", "--out=keys").fails_with(existing, "never overwritten")
    assert {path.name: path.read_text() for path in Path("keys").iterdir()} == {existing: "precious"}


@pytest.mark.parametrize("name", ["../bank", "a/b", "", ".hidden", "x" * 65, "a\nb"])
def test_a_name_never_becomes_a_path(cli, name):
    cli("identity", name, "--out=keys").fails_with("letters")
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("[sites]", "[site]", ["unknown key 'site'", "'sites'"]),
        ("address", "adress", ["unknown key 'adress'", "'address'"]),
        ('certificate = "hub.crt"', "", ["lacks certificate"]),
        ('"127.0.0.1:', '"https://127.0.0.1:', ["HOST:PORT"]),
        ('bank = "bank.crt"', "", ["1 to 64 sites"]),
        ('"bank.crt"', '"absent.crt"', ["cannot read", "absent.crt"]),
        ('"bank.crt"', '"bank.key"', ["bank.key is not a certificate"]),
        ('"bank.crt"', "5", ["bank must be text"]),
        ('"bank.crt"', '"legal.crt"', ["site bank and analyst legal have the same key"]),
        ('"bank.crt"', "bank.crt", ["not TOML"]),
        ('risk = "risk.crt"', "", ["risk.key is not listed"]),
    ],
)
def test_a_mistake_in_the_federation_file_is_named(cli, federation, old, new, words):
    edit(federation.file, old, new)
    cli("rank", "--label=y", *federation.options()).fails_with(*words)


def test_files_saved_on_windows_are_read_alike(federation):
    before = Roster.read(federation.file), read_policy(federation.policy("bank"))
    for path in (federation.file, federation.policy("bank")):
        path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    certificate = federation.folder / "bank.crt"
    certificate.write_text(certificate.read_text(), newline="\r\n")
    assert (Roster.read(federation.file), read_policy(federation.policy("bank"))) == before


@pytest.mark.parametrize(
    ("command", "party", "words"),
    [
        (["rank", "--label=y"], "bank", "site bank, which cannot act as an analyst"),
        (["serve"], "risk", "analyst risk, which cannot act as a coordinator"),
        (["site", "serve", "--policy=parties/bank.toml"], "risk", "analyst risk, which cannot act as a site"),
    ],
)
def test_a_key_has_one_role(cli, federation, command, party, words):
    cli(*command, *federation.options(party)).fails_with("wrong role", words)


@pytest.mark.parametrize(("party", "words"), [("risk", "analyst risk expired"), ("hub", "the coordinator expired")])
def test_an_expired_certificate_is_named_before_dialling(cli, federation, party, words):
    federation.reissue(party, seconds=-60)
    cli("rank", "--label=y", *federation.options()).fails_with(words, "colonnade identity")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("labels", "label", ["unknown key 'label'", "'labels'"]),
        ('columns = ["*"]', "", ["lacks columns"]),
        ('["y"]', "[]", ["permits no label"]),
        ('["*"]', '"*"', ["columns must be a list"]),
        ('["*"]', '["*"]\nmin_rows = true', ["min_rows must be a whole number"]),
        ("bank.csv", "absent.csv", ["no file", "absent.csv"]),
    ],
)
def test_a_site_does_not_start_on_a_faulty_policy(cli, federation, old, new, words):
    edit(federation.policy("bank"), old, new)
    cli("site", "serve", f"--policy={federation.policy('bank')}", *federation.options("bank")).fails_with(*words)


def test_a_policy_keeps_its_labels_and_finds_its_files_beside_it():
    Path("etc").mkdir()
    Path("etc/p.toml").write_text('data = "t.csv"\nid = "id"\nlabels = ["y"]\ncolumns = ["*"]')
    policy = read_policy("etc/p.toml")
    assert (policy.data, policy.state) == (Path.cwd() / "etc/t.csv", Path.cwd() / "etc/p.state")


def test_a_policy_has_one_edition_from_whichever_folder_the_site_starts(monkeypatch):
    Path("etc/deeper").mkdir(parents=True)
    Path("etc/t.csv").write_text("id,y")
    Path("etc/p.toml").write_text('data = "t.csv"\nid = "id"\nlabels = ["y"]\ncolumns = ["*"]')
    edition = read_policy("etc/p.toml").edition
    monkeypatch.chdir("etc/deeper")
    assert read_policy("../p.toml").edition == edition


@pytest.mark.parametrize(
    ("public", "listening"),
    [("hub.example.org:7443", "[::]:7443"), ("localhost:1", "localhost:1"), ("[::1]:2", "[::1]:2")],
)
def test_only_a_public_address_means_every_interface(public, listening):
    assert str(Address.parse(public).for_listening()) == listening


@pytest.mark.parametrize(
    "words", [["rank", "--label=d\udce9faut"], ["rank", "--label=y", "--id=\udce9"], ["jobs", "fetch", "\udce9"]]
)
def test_an_argument_in_another_encoding_is_refused_before_it_is_sent(cli, federation, words):
    cli(*words, *federation.options()).fails_with("is not")


@pytest.mark.parametrize("more", ["--site=bank.csv", "--engine=inline", "--policy=loose.toml"])
def test_options_of_a_simulation_are_refused_for_a_deployment(cli, federation, more):
    cli("rank", "--label=y", *federation.options(), more).fails_with(more.partition("=")[0])

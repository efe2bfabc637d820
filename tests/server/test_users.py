"""The file of users, and the check of a password."""

import hashlib

import pytest
from asking import refused

from olap import ProgrammingError
from olap.server.users import User, Users, hash_password


@pytest.fixture(scope="module")
def hashed():
    return hash_password("sésame")


def test_a_password_is_checked_and_then_known(tmp_path, hashed, monkeypatch):
    path = tmp_path / "users.toml"
    path.write_text(f'[users.ana]\npassword_hash = "{hashed}"\nread_only = true')
    users = Users.read(str(path))
    assert users.need_password and users.authenticate("ana", "sésame") == User("ana", True)
    for name, password in [("ana", ""), ("", "sésame")]:
        with refused("AUTHENTICATION_FAILED", "the user or the password is wrong"):
            users.authenticate(name, password)
    monkeypatch.delattr(hashlib, "scrypt")
    assert users.authenticate("ana", "sésame").read_only


def test_a_hash_is_salted(hashed):
    assert hash_password("sésame") != hashed


def test_without_a_file_there_is_one_user():
    assert Users().authenticate("", "") == Users().authenticate("default", "") == User("default")
    for name, password in [("ana", ""), ("default", "x")]:
        with refused("AUTHENTICATION_FAILED"):
            Users().authenticate(name, password)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "users.NAME"),
        ("[users]", "users.NAME"),
        ("[users", "cannot read"),
        ("[users.ana]", "needs a password_hash"),
        ('[users.ana]\npassword_hash = "plain"', "needs a password_hash"),
        ('[users.ana]\npassword = "plain"', "can have only"),
        ('[users.ana]\npassword_hash = "{}"\nreadonly = true', "can have only"),
        ('[users.ana]\npassword_hash = "{}"\nread_only = "yes"', "true or false"),
    ],
)
def test_a_doubtful_file_is_refused(tmp_path, hashed, text, complaint):
    (path := tmp_path / "users.toml").write_text(text.format(hashed))
    with pytest.raises(ProgrammingError, match=complaint) as caught:
        Users.read(str(path))
    assert "plain" not in str(caught.value)

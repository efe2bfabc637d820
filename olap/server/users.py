"""Who may connect. Only salted hashes of passwords are kept, in the file and in memory."""

import hashlib
import hmac
import os
import re
import threading
import tomllib
from collections.abc import Mapping
from typing import NamedTuple, Self

from olap.errors import ProgrammingError
from olap.server.error_codes import Code, Refusal

DEFAULT_USER = "default"

# 16 MiB and about a fifth of a second: one of the settings that OWASP recommends.
_PREFIX, _COST = "scrypt:16384:8:5", {"n": 16384, "r": 8, "p": 5}
_HASH = re.compile(rf"{_PREFIX}:([0-9a-f]{{32}}):[0-9a-f]{{64}}")
_NOBODY = f"{_PREFIX}:{'0' * 32}:{'0' * 64}"


class User(NamedTuple):
    name: str
    read_only: bool = False


class Account(NamedTuple):
    password_hash: str
    read_only: bool = False


def hash_password(password: str, salt: bytes | None = None) -> str:
    salt = salt or os.urandom(16)
    key = hashlib.scrypt(_encoded(password), salt=salt, dklen=32, **_COST)
    return f"{_PREFIX}:{salt.hex()}:{key.hex()}"


class Users:
    """Without accounts there is one user, `default`, who has no password."""

    def __init__(self, accounts: Mapping[str, Account] | None = None) -> None:
        self._accounts = accounts or {}
        # HTTP sends the password with each request. One that was right is known by a quick hash.
        self._key = os.urandom(32)
        self._known: dict[str, bytes] = {}
        self._hashing = threading.Lock()  # so that wrong guesses take one core, and 16 MiB

    @classmethod
    def read(cls, path: str) -> Self:
        with open(path, "rb") as file:
            try:
                content = tomllib.loads(file.read().decode("utf-8-sig"))
            except ValueError as error:
                raise ProgrammingError(f'cannot read "{path}": {error}') from None
        listed = content.pop("users", None)
        if content or not listed or not isinstance(listed, dict):
            raise ProgrammingError(
                f'"{path}" needs a table [users.NAME] for each user, and no more'
            )
        return cls({name: _account(name, entry) for name, entry in listed.items()})

    @property
    def need_password(self) -> bool:
        return bool(self._accounts)

    def authenticate(self, name: str, password: str) -> User:
        name = name or DEFAULT_USER
        if not self._accounts:
            if name != DEFAULT_USER or password:
                message = 'this server has one user, "default", who has no password'
                raise Refusal(Code.AUTHENTICATION_FAILED, message)
            return User(name)
        # An unknown name takes as long as a wrong password, and gets the same answer.
        account = self._accounts.get(name, Account(_NOBODY))
        quick = hmac.digest(self._key, _encoded(password), "sha256")
        if not self._is_known(name, quick):
            with self._hashing:
                if not (self._is_known(name, quick) or _matches(password, account.password_hash)):
                    raise Refusal(Code.AUTHENTICATION_FAILED, "the user or the password is wrong")
                self._known[name] = quick
        return User(name, account.read_only)

    def _is_known(self, name: str, quick: bytes) -> bool:
        return hmac.compare_digest(self._known.get(name, b""), quick)


def _account(name: str, entry: object) -> Account:
    if not isinstance(entry, dict) or entry.keys() - {"password_hash", "read_only"}:
        raise ProgrammingError(f'user "{name}" can have only password_hash and read_only')
    if not _HASH.fullmatch(hashed := str(entry.get("password_hash"))):
        raise ProgrammingError(
            f'user "{name}" needs a password_hash, as `olap serve --hash-password` prints it'
        )
    if not isinstance(read_only := entry.get("read_only", False), bool):
        raise ProgrammingError(f'read_only of user "{name}" must be true or false')
    return Account(hashed, read_only)


def _matches(password: str, hashed: str) -> bool:
    salt = bytes.fromhex(hashed.split(":")[-2])
    return hmac.compare_digest(hash_password(password, salt), hashed)


def _encoded(password: str) -> bytes:
    return password.encode(errors="surrogatepass")

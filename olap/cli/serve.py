"""The command line of `olap serve`."""

import argparse
import getpass
import os
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from olap.cli.numbers import port
from olap.errors import NotSupportedError, ProgrammingError
from olap.server.limits import Limits
from olap.server.service import Service
from olap.server.serving import Listener, require_loopback, serve
from olap.server.tls import tls_context
from olap.server.users import Users, hash_password
from olap.statements.database import folder_of


def run(arguments: Sequence[str]) -> None:
    options = _options(arguments)
    if options.hash_password:
        print(hash_password(_password()))
        return
    if find_spec("aiohttp") is None:
        raise NotSupportedError('serve needs the extra server. In a clone: pip install ".[server]"')
    from olap.server.http.listener import Listener as HttpListener
    from olap.server.tcp.listener import Listener as TcpListener

    service, host = _service(options), options.host
    listeners: dict[str, Listener] = {
        "http": HttpListener(service, host, options.http_port),
        "tcp": TcpListener(service, host, options.tcp_port),
    }

    def announce(protocol: str, port: int) -> None:
        address = f"[{host}]" if ":" in host else host
        print(f"{protocol} on {address}:{port}{' with TLS' if service.tls else ''}", flush=True)

    serve(service, listeners, announce)


def _service(options: argparse.Namespace) -> Service:
    """All is checked before the database's folder is made."""
    if options.users is None:
        require_loopback(options.host)
    users = None if options.users is None else Users.read(options.users)
    tls = tls_context(options.tls_certificate, options.tls_key) if options.tls_key else None
    for secret in (options.users, options.tls_key) if options.files is not None else ():
        if secret and _lies_in(secret, os.path.realpath(options.files)):
            raise ProgrammingError(f'"{secret}" is in the folder of --files, which clients can use')
    folder = folder_of(options.database, read_only=False)
    return Service(folder, limits=options.limits, users=users, files=options.files, tls=tls)


def _lies_in(file: str, folder: str) -> bool:
    places = (os.path.realpath(file), os.path.realpath(os.path.dirname(file)))
    return any(Path(place).is_relative_to(folder) for place in places)


def _password() -> str:
    password = getpass.getpass() if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")
    if not password:
        raise ProgrammingError("a password cannot be empty")
    return password


def _options(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="olap serve",
        description="Serve a database to ClickHouse's clients, over HTTP and native TCP.",
        epilog="With port 0, the system picks one. The ports are printed once they are open.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("database", nargs="?", help="a folder, which is created if it is missing")
    add("--host", default="127.0.0.1", help="by default 127.0.0.1; beyond loopback, needs --users")
    add("--http-port", type=port, default=8123, metavar="PORT", help="by default 8123")
    add("--tcp-port", type=port, default=9000, metavar="PORT", help="by default 9000")
    add("--users", metavar="FILE", help="a TOML file of users and their hashed passwords")
    add("--tls-certificate", metavar="FILE", help="in PEM; both ports then take only TLS")
    add("--tls-key", metavar="FILE", help="the certificate's private key")
    add("--files", metavar="FOLDER", help="where clients may read and write; by default nowhere")
    add("--limit", action="append", default=[], metavar="NAME=VALUE", help="change one limit")
    add("--hash-password", action="store_true", help="ask for a password, and print its hash")
    options = parser.parse_args(arguments)
    if not options.database and not options.hash_password:
        parser.error("name the database's folder. To open a folder called serve, write ./serve")
    if bool(options.tls_certificate) != bool(options.tls_key):
        parser.error("--tls-certificate and --tls-key go together")
    options.limits = Limits()
    for assignment in options.limit:
        try:
            options.limits = options.limits.changed(assignment)
        except ProgrammingError as error:
            parser.error(str(error))
    return options

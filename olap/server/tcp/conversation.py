"""One connection, from its hello to its end.

Invariant: a query is read only if every packet before it was read to its end. An error in the
middle of a packet is sent to the client, and then the connection is closed.
"""

import logging
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from olap.errors import Error
from olap.formats.native.columns import WireColumn
from olap.server.service import Service
from olap.server.sessions import ClientSession
from olap.server.tcp import replies
from olap.server.tcp.channel import Channel, Gone, Idle
from olap.server.tcp.exchange import Exchange
from olap.server.tcp.packets import Packets, unexpected
from olap.server.tcp.protocol import FromClient

_HTTP_REFUSAL = (
    b"HTTP/1.0 400 Bad Request\r\nContent-Type: text/plain\r\n\r\n"
    b"This port speaks ClickHouse's native protocol. HTTP has a port of its own.\r\n"
)


class Conversation:
    def __init__(self, service: Service, channel: Channel, peer: str) -> None:
        self._service, self._channel, self._peer = service, channel, peer
        self._packets = Packets(channel.source, service.limits)

    def run(self) -> None:
        with suppress(Gone):
            try:
                with ExitStack() as held:
                    self._converse(held)
            except (Gone, Idle):  # a client would take a last word for the answer to its next ping
                return
            except Exception as error:
                if not isinstance(error, Error):
                    logging.getLogger("olap.server").exception("a connection failed")
                self._channel.send(replies.exception(error))
            self._channel.linger()

    def _converse(self, held: ExitStack) -> None:
        service, channel, packets = self._service, self._channel, self._packets
        channel.deadline = time.monotonic() + service.limits.receive_seconds
        try:
            held.enter_context(service.admit("tcp"))
        finally:  # a refusal goes through TLS too
            channel.open(service.tls)
        if (
            not channel.source.at_end() and bytes(channel.source.held[:1]).isupper()
        ):  # as HTTP's methods are
            channel.send(_HTTP_REFUSAL)
            return
        if (kind := packets.kind()) is not FromClient.HELLO:
            raise unexpected(kind, "before the hello")
        database, name, password = packets.hello()
        user = service.authenticate(name, password)
        session = service.open_session(user, self._peer, database, "tcp")
        held.callback(session.close)
        channel.send(replies.hello(service))
        channel.deadline = float("inf")
        self._answer(session)

    def _answer(self, session: ClientSession) -> None:
        channel, packets = self._channel, self._packets
        owed: Sequence[WireColumn] | None = None  # of the blocks of an insert that has failed
        channel.await_packet()  # clickhouse-driver holds the addendum back until its first query
        packets.addendum()
        while True:
            channel.await_packet()
            match packets.kind():
                case FromClient.PING:
                    channel.send(replies.PONG)
                case FromClient.CANCEL:  # too late
                    pass
                case FromClient.DATA if owed is not None:
                    owed = owed if packets.data(owed)[1].columns else None
                case FromClient.QUERY:
                    exchange = Exchange(channel, packets, packets.query())
                    exchange.run(session)
                    owed = exchange.owed
                case kind:
                    raise unexpected(kind, "outside a query")

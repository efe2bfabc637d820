"""The TLS settings of both ports."""

import os
import ssl

from olap.errors import OperationalError


def tls_context(certificate: str | os.PathLike[str], key: str | os.PathLike[str]) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key)
    except OSError as error:
        message = f'cannot use the certificate "{certificate}" with the key "{key}": {error}'
        raise OperationalError(message) from None
    return context

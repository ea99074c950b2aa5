"""Says why aiohttp could not get a response, without its own messages, which quote the whole URL."""

import os
import socket
import ssl

import aiohttp

from hookline.model.error_codes import Diagnosis, ErrorCode

UNUSABLE = Diagnosis(ErrorCode.BAD_RESPONSE, "the response, or a redirect, could not be used")
_BROKEN = Diagnosis(ErrorCode.CONNECTION, "the connection broke before the response")
_UNRESOLVED = Diagnosis(ErrorCode.DNS, "the host's name could not be resolved")
_UNTRUSTED = Diagnosis(ErrorCode.TLS, "the host's TLS certificate is not trusted")
_NO_HANDSHAKE = Diagnosis(ErrorCode.TLS, "the TLS handshake did not succeed")
_NO_PROXY = Diagnosis(ErrorCode.CONNECTION, "HOOKLINE_EGRESS_PROXY did not pass the request on")


def is_unsent(error: Exception) -> bool:
    failed_to_connect = aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError | aiohttp.ClientHttpProxyError
    return isinstance(error, failed_to_connect | socket.gaierror)


def describe(error: Exception) -> tuple[str, Diagnosis]:
    match error:
        case aiohttp.ClientProxyConnectionError():
            return "HOOKLINE_EGRESS_PROXY cannot be reached", _NO_PROXY
        case aiohttp.ClientHttpProxyError():
            return f"HOOKLINE_EGRESS_PROXY answered with status {error.status}", _NO_PROXY
        case aiohttp.ClientConnectorDNSError() | socket.gaierror():
            return f"its name could not be resolved ({error.strerror})", _UNRESOLVED
        case aiohttp.ClientConnectorCertificateError(certificate_error=ssl.SSLCertVerificationError() as cause):
            return f"its TLS certificate is not trusted ({cause.verify_message})", _UNTRUSTED
        case aiohttp.ClientSSLError(os_error=ssl.SSLError() as cause):
            return f"the TLS handshake did not succeed ({cause.reason})", _NO_HANDSHAKE
        case aiohttp.ServerTimeoutError():
            return "timeout while connecting", Diagnosis(ErrorCode.TIMEOUT, "timeout while connecting")
        case aiohttp.ServerDisconnectedError():
            return "the connection was closed before a response came", _BROKEN
        case aiohttp.ClientPayloadError():
            return "the response broke off before its end", _BROKEN
        case aiohttp.ClientResponseError() | aiohttp.http.HttpProcessingError():
            return "the response is not valid HTTP", UNUSABLE
        case OSError(errno=int(number)) if not isinstance(error.__cause__, ssl.SSLError):
            summary = f"connection error ({os.strerror(number)})"
            return summary, Diagnosis(ErrorCode.CONNECTION, summary)
    return "the connection was lost", _BROKEN

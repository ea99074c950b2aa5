"""A shell command that calls a web job. Keys and secrets are read from the shell's variables, and are never in it."""

from shlex import quote as shell_quote
from urllib.parse import quote

from hookline.model.triggers import HmacAuth, WebAuth, WebTrigger

_WITHOUT_BODY = ("GET", "HEAD", "OPTIONS", "DELETE")

_SECRET = '-hmac "$SECRET"'
_DECODED_SECRET = '-mac HMAC -macopt "hexkey:$key"'
_DECODE_SECRET = """key=$(printf %s "${SECRET#whsec_}" | openssl base64 -d -A | od -An -vtx1 | tr -d ' \\n')"""
_ENCODINGS = {"hex": "-r | cut -d' ' -f1", "base64": "-binary | openssl base64"}
_NOW = "now=$(date +%s)"


def curl_line(origin: str, tenant: str, trigger: WebTrigger) -> str:
    """A parameter of the path stands as its name in capitals."""
    method = "POST" if "POST" in trigger.methods else trigger.methods[0]
    path = "/".join(each[1:-1].upper() if each.startswith("{") else quote(each) for each in trigger.path.split("/"))
    steps, headers = _proof(trigger.auth)
    parts = [f"curl {'--head' if method == 'HEAD' else f'-X {method}'} {shell_quote(f'{origin}/web/{tenant}/{path}')}"]
    parts += [f"-H {header}" for header in headers]
    body = "''" if method in _WITHOUT_BODY else "'{}'"
    if method not in _WITHOUT_BODY:
        parts.append("-H 'Content-Type: application/json' -d " + ('"$body"' if steps else body))
    return "\n".join([*([f"body={body}", *steps] if steps else []), " \\\n  ".join(parts)])


def _proof(auth: WebAuth) -> tuple[list[str], list[str]]:
    """The commands that sign `$body`, and the headers that the job asks for, quoted for the shell."""
    if isinstance(auth, HmacAuth):
        prefix = "".join(filter(str.isprintable, auth.prefix))  # a terminal would act on a control character
        return [_sign("$body", auth.encoding)], [f'{shell_quote(f"{auth.header}: {prefix}")}"$signature"']
    match auth.type:
        case "none":
            return [], []
        case "api_key":
            return [], ['"Authorization: Bearer $HOOKLINE_API_KEY"']
        case "github":
            return [_sign("$body")], ['"X-Hub-Signature-256: sha256=$signature"']
        case "stripe":
            return [_NOW, _sign("$now.$body")], ['"Stripe-Signature: t=$now,v1=$signature"']
        case "slack":
            headers = ['"X-Slack-Request-Timestamp: $now"', '"X-Slack-Signature: v0=$signature"']
            return [_NOW, _sign("v0:${now}:$body")], headers
        case "standard_webhooks":
            signing = _sign("$id.$now.$body", "base64", _DECODED_SECRET)
            headers = ['"webhook-id: $id"', '"webhook-timestamp: $now"', '"webhook-signature: v1,$signature"']
            return [_NOW, "id=$(openssl rand -hex 16)", _DECODE_SECRET, signing], headers


def _sign(text: str, encoding: str = "hex", key: str = _SECRET) -> str:
    return f'signature=$(printf %s "{text}" | openssl dgst -sha256 {key} {_ENCODINGS[encoding]})'

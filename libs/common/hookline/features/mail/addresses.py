"""Addresses as people write them: `ann@example.com`, or `Ann Lee <ann@example.com>`."""

import contextlib
import re
from email.utils import unquote

from email_validator import EmailNotValidError, validate_email

from hookline.model.error_codes import Diagnosis, ErrorCode
from hookline.model.errors import HooklineError
from hookline.model.mail import Address

LONGEST_ADDRESS = 1_000

# Not `email.utils.getaddresses`, which reads `Lee, Ann <ann@example.com>` as two.
_NAMED = re.compile(r"(?P<name>.*)<(?P<email>[^<>]*)>")
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')
_ANOTHER_ADDRESS = re.compile(r"[<>]|\S@\S+[\s,;]")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029]")


class AddressError(HooklineError):
    """Says what is wrong without quoting the whole address, which may be a secret."""

    diagnosis = Diagnosis(ErrorCode.BAD_ADDRESS, "a mail address is not valid")


def split_address(written: str) -> tuple[str, str]:
    """The email and the name, as yet unchecked."""
    written = written.strip()
    if len(written) > LONGEST_ADDRESS:
        raise AddressError(f"it is past the limit of {LONGEST_ADDRESS:,} characters")
    if _CONTROL.search(written):
        raise AddressError("it holds a line break or a control character")
    named = _NAMED.fullmatch(written)
    email, name = (named["email"].strip(), named["name"].strip()) if named else (written, "")
    is_quoted = _QUOTED.fullmatch(name)
    if email.count("@") > 1 or (not is_quoted and _ANOTHER_ADDRESS.search(name)):
        raise AddressError("it holds several addresses; give a list, or put each on a line of its own")
    return email, unquote(name) if is_quoted else name


def parse_address(written: str) -> Address:
    return checked_address(*split_address(written))


def checked_address(email: str, name: str = "") -> Address:
    """By syntax alone: nothing is looked up. The domain comes back in lower-case ASCII."""
    if _CONTROL.search(name) or len(name) > LONGEST_ADDRESS:
        raise AddressError("its name holds a line break or a control character, or is too long")
    try:
        valid = validate_email(email, check_deliverability=False, test_environment=True)
    except EmailNotValidError as error:
        raise AddressError(str(error).removesuffix(".")) from None
    if "." not in valid.ascii_domain:
        raise AddressError("the part after the @-sign has no period")
    return Address(f"{valid.local_part}@{valid.ascii_domain}", name)


def domain_of(address: Address) -> str:
    return address.email.rpartition("@")[2]


def is_in_domains(address: Address, domains: list[str]) -> bool:
    for domain in domains:
        with contextlib.suppress(AddressError):  # an entry that is not a valid domain matches nothing
            if domain_of(checked_address(f"any@{domain.strip()}")) == domain_of(address):
                return True
    return False


def show_address(address: Address) -> str:
    return f"{address.name} <{address.email}>" if address.name else address.email

"""The `number` and `money` filters. Both round halves away from zero, as `round` does."""

import re
import threading
from copy import copy
from decimal import ROUND_HALF_UP, Decimal, localcontext

from babel import Locale, UnknownLocaleError, localedata
from babel.numbers import format_currency, get_currency_precision
from cachetools import LRUCache

from hookline.language.templates.data import is_missing, to_text
from hookline.language.templates.errors import RefusedError
from hookline.language.templates.exact import read_decimal
from hookline.language.templates.render import spend

DEFAULT_LOCALE = "en_US"
MOST_PLACES = 30
MOST_LOCALES = 64
_FORMAT_STEPS = 20
_LOAD_STEPS = 10_000
_ENOUGH_DIGITS = 1_000
_LOCALE_NAME = re.compile(r"[A-Za-z]{2,3}(?:[-_][A-Za-z0-9]{2,8}){0,2}")

_loaded = LRUCache[str, Locale](MOST_LOCALES)
_using_cache = threading.Lock()


def number(value: object, places: object = None, locale: object = DEFAULT_LOCALE) -> str:
    """With no `places`, it shows the digits that the number has."""
    if is_missing(value) or value == "":
        return ""
    exact, own = read_decimal("number", value), _locale(locale)
    if places is None:
        places = min(max(-int(exact.as_tuple().exponent), 0), MOST_PLACES)
    if type(places) is not int or not 0 <= places <= MOST_PLACES:
        raise RefusedError(f"the places of number must be a whole number from 0 to {MOST_PLACES}")
    pattern = copy(own.decimal_formats[None])
    pattern.frac_prec = places, places
    with localcontext(prec=_ENOUGH_DIGITS):
        return str(pattern.apply(_rounded(exact, places), own))


def money(value: object, currency: object, locale: object = DEFAULT_LOCALE) -> str:
    if is_missing(value) or value == "":
        return ""
    if (code := to_text(currency).strip().upper()) not in _locale(DEFAULT_LOCALE).currencies:
        raise ValueError(f"money takes the code of a currency, such as EUR, not {code[:60]!r}")
    with localcontext(prec=_ENOUGH_DIGITS):
        amount = _rounded(read_decimal("money", value), get_currency_precision(code))
        return format_currency(amount, code, locale=_locale(locale))


def _rounded(exact: Decimal, places: int) -> Decimal:
    return +exact.quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP)  # the + takes the sign off a zero


def _locale(written: object) -> Locale:
    spend(_FORMAT_STEPS)
    name = to_text(written).strip() or DEFAULT_LOCALE
    with _using_cache:
        if known := _loaded.get(name):
            return known
    spend(_LOAD_STEPS)
    try:
        locale = Locale.parse(name.replace("-", "_") if _LOCALE_NAME.fullmatch(name) else "")
    except (UnknownLocaleError, ValueError):
        raise ValueError(f"{name[:60]!r} is not a known locale, such as de_DE") from None
    assert locale.decimal_formats  # loads its data, which it then keeps
    with _using_cache:
        _loaded[name] = locale
        if len(everything := vars(localedata)["_cache"]) > MOST_LOCALES:  # Babel would keep all that were ever used
            everything.clear()
    return locale

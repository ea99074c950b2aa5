"""Formats statuses, times and values for the terminal."""

from datetime import datetime

from hookline.model.values import Json, JsonObject, show_json
from hookline_cli.display.terminal import Styled

_LOOKS = {
    "success": ("✓", "green"),
    "error": ("✗", "red"),
    "skipped": ("-", "dim"),
    "cancelled": ("⊘", "yellow"),
    "running": ("▸", "cyan"),
    "waiting": ("‖", "yellow"),
}
_OTHER_LOOK = ("·", "cyan")


def status_mark(status: str) -> Styled:
    return Styled(*_LOOKS.get(status, _OTHER_LOOK))


def status_word(status: str) -> Styled:
    return Styled(status, status_mark(status).style)


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def labels_of(thing: JsonObject) -> str:
    """As `--label` takes them. An older server has none."""
    return " ".join(f"{name}:{value}" for name, value in thing.get("labels", {}).items())


def local_time(at: str) -> str:
    return f"{datetime.fromisoformat(at).astimezone():%Y-%m-%d %H:%M:%S}"


def duration(start: str | None, end: str | None) -> str:
    if not start or not end:
        return ""
    seconds = (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 60:
        return f"{seconds:.1f} s"
    hours, minutes = divmod(int(seconds // 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min {int(seconds % 60)} s"


def as_text(value: Json) -> str:
    return value if isinstance(value, str) else show_json(value)


def shortened(text: str, most: int | None) -> str:
    return text if most is None or len(text) <= most else f"{text[: most - 1]}…"

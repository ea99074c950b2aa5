"""Looking into the console's editors, and writing in them."""

JOB, TESTS, TEMPLATE = "The job, as YAML", "The tests, as YAML", "The template"


def text_in(person, name="text"):
    return person.page.locator(f"textarea#{name}").input_value()


def line_with(person, text):
    return person.page.locator(".cm-line", has_text=text).filter(visible=True).first


def append(person, text, editor=JOB):
    """Clicks the editor's first line, and types at the end of the text."""
    person.click(person.field(editor).locator(".cm-line").first)
    person.press("Control+End")
    person.type(text)

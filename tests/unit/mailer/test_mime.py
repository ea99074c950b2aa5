import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hookline.model.mail import Address, Attachment, Heading, Mail
from hookline_mailer.mime import compose
from hookline_mailer.plain_text import plain_text
from tests.support.smtp import parse_mail

ANN = Address("ann@example.com")
ENCODED_HEADER = "=?utf-8?q?x=0D=0ABcc:_eve@example.com?="

lines = st.text(st.characters(exclude_categories=["C", "Z"], include_characters=' ,"<>\\:;=?'), max_size=200).map(
    lambda text: " ".join(text.split())
)


def composed(heading, body="", attached=()):
    content = compose(Mail(heading, body), ANN, "<1@example.com>", 0, attached, utf8=False)
    assert content.isascii() and max(map(len, content.split(b"\r\n"))) <= 998
    return parse_mail(content)


@settings(derandomize=True, deadline=None)
@given(lines)
@example(ENCODED_HEADER)
@example("x" * 1_000)
@example("Müller, " * 30 + "Anna")
def test_text_in_a_header_stays_text(text):
    mail = composed(Heading(text, to=(Address(ANN.email, text), ANN), bcc=(Address("bob@example.com"),)))
    assert (mail["Subject"].strip(), mail["Bcc"]) == (text, None)
    assert [address.addr_spec for address in mail["To"].addresses] == [ANN.email] * 2
    # Python's parser puts a space between the encoded words of a long name, which RFC 2047 does not.
    assert mail["To"].addresses[0].display_name.replace(" ", "") == text.replace(" ", "")


def test_any_body_arrives():
    body = "Grüße\0\n.\nFrom me " + "x" * 5_000 + "\n"
    mail = composed(Heading("", bcc=(ANN,)), body + "\ud800")
    assert mail.get_content().replace("\r\n", "\n") == body + "?\n"
    assert mail["To"] == "undisclosed-recipients:;"


@pytest.mark.parametrize(
    ("filename", "content_type", "sent_type"),
    [
        ("Zeugnis für " + "ä" * 200 + ".pdf", "application/pdf", "application/pdf"),
        ('a "b"; c.csv', "text/csv; charset=utf-8", "text/csv"),
        ("forward.eml", "message/rfc822", "application/octet-stream"),
        ("odd", "not a type\r\nBcc: x", "application/octet-stream"),
    ],
)
def test_attachments_keep_their_names_and_bytes(filename, content_type, sent_type):
    content = bytes(range(256)) + b"\n\r\n"
    heading = Heading("", (ANN,), attachments=(Attachment(filename, content_type, len(content), "key"),))
    [part] = composed(heading, attached=[content]).iter_attachments()
    assert (part.get_filename(), part.get_content_type(), part.get_payload(decode=True)) == (
        filename,
        sent_type,
        content,
    )


@pytest.mark.parametrize(
    ("html", "text"),
    [
        (
            "<head><title>T</title><style>p {}</style></head><p>Hi\n  <b>A</b>nn &amp; co</p><p>Bye",
            "Hi Ann & co\n\nBye",
        ),
        ("a<br>b<br/><br>c", "a\nb\n\nc"),
        ("<ul><li>one</li><li>two</li></ul>end", "- one\n- two\n\nend"),
        ("<table><tr><td>a</td><td>1</td></tr><tr><td>b</td><td>2</td></tr></table>", "a 1\nb 2"),
        ('<a href="https://x.example/?a&amp;b">Pay</a>.', "Pay (https://x.example/?a&b)."),
        ('<a href="mailto:a@x.example">a@x.example</a> <img alt="Logo">', "a@x.example Logo"),
        ("<pre>a\n  b</pre>", "a\n  b"),
        ("1 < 2 <![if !mso]>shown<![endif]> <![odd]>", "1 < 2 shown"),
    ],
)
def test_the_text_part(html, text):
    assert plain_text(html) == text

import base64
import io

import pytest
from PIL import Image
from pypdf import PdfReader

from local_cluster import programs
from tests.support.client import Operator, expect


@pytest.fixture(scope="module")
def operator(new_server):
    programs.pdf_libraries()
    with (
        new_server("embedded", {"HOOKLINE_EGRESS_ALLOW": "127.0.0.1/32"}) as server,
        Operator(server.url, server.operator_key) as client,
    ):
        yield client


def png(width):
    Image.new("RGB", (width, 4), "red").save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def rendered(tenant, page, data=None):
    batch = tenant.run({"name": "pdf", "type": "render_pdf", "template": page, "filename": "/a.pdf"}, data=data)
    assert batch["status"] == "success", batch["error"]
    return PdfReader(io.BytesIO(tenant.get("/files/a.pdf").content)), [each["message"] for each in batch["warnings"]]


def test_a_page_has_the_tenants_images_and_styles_and_any_script(tenant):
    style = b"@page { size: 100pt 400pt; margin: 0 } p { background: url(back.png) }"
    for name, content in {
        "brand/logo é.png": png(5),
        "brand/back.png": png(6),
        "top.png": png(7),
        "brand/a.css": style,
    }.items():
        expect(tenant.put(f"/files/{name}", content=content), 201)
    images = ("/brand/logo é.png", "top.png", f"data:image/png;base64,{base64.b64encode(png(8)).decode()}")
    page = '<link rel="stylesheet" href="brand/a.css"><p>{{ event.getData() }}</p>' + "".join(
        f'<img src="{each}">' for each in images
    )
    pdf, warnings = rendered(tenant, page, "Ζωή Счёт 山田 <b> مرحبا")
    [first] = pdf.pages
    assert warnings == [] and first.mediabox.width == 100
    assert all(word in first.extract_text() for word in ("Ζωή", "Счёт", "山田", "<b>"))
    assert {each.image.width for each in first.images} >= {5, 7, 8}


def test_nothing_else_is_read(tenant, operator, remote, tmp_path):
    (local := tmp_path / "local.png").write_bytes(png(5))
    with operator.new_tenant() as other:
        expect(other.put("/files/theirs.png", content=png(5)), 201)
    expect(tenant.put("/files/broken.png", content=b"no image"), 201)
    sources = [local.as_uri(), str(local), remote.url("/a.png"), "/theirs.png", "/broken.png"]
    svg = f'<svg width="9" height="9"><image href="{remote.url("/b.png")}" width="9" height="9"/></svg>'
    links = f'<link rel="attachment" href="{local.as_uri()}?"><style>@import "{remote.url("/a.css")}";</style>'
    pdf, warnings = rendered(tenant, links + svg + "".join(f'<img src="{each}">' for each in sources))
    assert (list(pdf.pages[0].images), dict(pdf.attachments), remote.requests) == ([], {}, [])
    assert all(any(source in warning for warning in warnings) for source in sources), warnings

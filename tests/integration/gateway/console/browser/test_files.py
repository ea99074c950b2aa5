"""Uploading and deleting files."""


def test_a_file_is_replaced_or_deleted_only_once_the_person_knows_of_it(sign_in, tenant):
    person = sign_in(tenant.key, "/files")
    tenant.put("/files/uploads/a.txt", content="theirs")
    person.click("Upload")
    person.attach(person.dialog.locator("[type=file]"), "a.txt", b"mine")
    person.click(person.button("Upload", person.dialog))
    person.sees("There is already a file /uploads/a.txt, of 6 bytes")
    assert tenant.get("/files/uploads/a.txt").text == "theirs"
    person.submit("Replace it")
    assert tenant.get("/files/uploads/a.txt").text == "mine"

    tenant.put("/files/uploads/a.txt", content="newer")
    person.click("Delete")
    person.click(person.button("Delete", person.dialog))
    person.sees("Not deleted: someone has replaced")
    assert tenant.get("/files/uploads/a.txt").text == "newer"

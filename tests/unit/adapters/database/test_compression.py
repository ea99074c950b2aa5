import hashlib

from hookline.adapters.database.compression import _DICTIONARY, compress, expand

ENTRIES = '{"entry":"started","at":5,"v":1}\n{"entry":"ended","at":6,"status":"success","v":1}'


def test_text_comes_back_from_fewer_bytes():
    assert expand(compress(ENTRIES)) == ENTRIES
    assert len(compress(ENTRIES)) < len(ENTRIES) / 2


def test_the_dictionary_stays_what_stored_rows_were_written_with():
    assert expand(bytes.fromhex("28b52ffd2052dd000038353676223a317d0600d46b433f699c3de50278574fc8e80d0b20")) == ENTRIES
    assert hashlib.sha256(_DICTIONARY.as_bytes()).hexdigest()[:16] == "b0e19b3d3d2a04f1"

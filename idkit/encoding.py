"""Text from the bytes of a file, however it was saved."""

import codecs

BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def decode(data: bytes) -> str:
    """Text from UTF-8 or UTF-16, with or without a byte-order mark. Bad bytes never raise."""
    for mark, encoding in BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return data.decode(encoding, errors="replace")
    sample = data[:4096]
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if abs(even - odd) > len(sample) // 4:
        return data.decode("utf-16-be" if even > odd else "utf-16-le", errors="replace")
    text = data.decode("utf-8-sig", errors="replace")
    # Bad bytes with no good multi-byte character beside them come from a Windows code page.
    if "\ufffd" in text and text.replace("\ufffd", "").isascii():
        return data.removeprefix(codecs.BOM_UTF8).decode("cp1252", errors="replace")
    return text

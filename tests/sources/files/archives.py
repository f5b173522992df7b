"""Makes ZIP archives, also such as Python would not write."""

import io
import struct
import zipfile


def zipped(members, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return packed.getvalue()


def restated(archive, **stated):
    """An archive of one member, with other values in that member's two headers."""
    places = {"flags": ("<H", 6), "method": ("<H", 8), "checksum": ("<I", 14), "size": ("<I", 22)}
    changed = bytearray(archive)
    for start in (0, archive.rindex(b"PK\x01\x02") + 2):
        for name, value in stated.items():
            struct.pack_into(places[name][0], changed, start + places[name][1], value)
    return bytes(changed)

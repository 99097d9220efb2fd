"""Where a container's structure says that it ends, and whether its last bytes are a proper end."""

import re

from wordclock.media.byte_range import FileBytes

MP4_BOXES = (b"ftyp", b"moov", b"mdat", b"moof", b"mfra", b"sidx")
ASF_PROPERTIES, LONGEST_ASF_HEADER = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365"), 1 << 16
LONGEST_OGG_TAIL = 1 << 17  # bytes: the largest page, and as much again of tags
LONGEST_CLUSTER = 1 << 20  # bytes searched for the last cluster of a Matroska stream; audio's are 100 KB
# A cluster's id and length, then its timestamp or checksum.
CLUSTER = re.compile(rb"\x1f\x43\xb6\x75.{1,8}[\xe7\xbf]", re.DOTALL)


def mp4_end(file: FileBytes, start: int) -> int:
    """Return the end of the last top-level box, which is past the file's end if the file is cut."""
    position = start
    while len(box := file.read(position, 16)) >= 8 and (position == start or box[4:8] != b"ftyp"):
        size = int.from_bytes(box[:4]) or file.size - position
        size = int.from_bytes(box[8:]) if size == 1 else size
        if size < 8 or (position + size > file.size and box[4:8] not in MP4_BOXES):
            break  # some cameras append data of their own
        position += size
    return position


def avi_end(file: FileBytes, start: int) -> int | None:
    """Return the end of the last RIFF chunk (there is one a gigabyte), or None if a pipe left it open."""
    position = start
    while (head := file.read(position, 12)) and (position == start or head[8:] == b"AVIX"):
        if (size := int.from_bytes(head[4:8], "little")) in (0, 0xFFFFFFFF):
            return None
        position += 8 + size
    return position


def asf_end(file: FileBytes, start: int) -> int | None:
    """Return the end that a Windows Media file's properties give, or None if it was written as a stream."""
    properties = file.read(start, LONGEST_ASF_HEADER).partition(ASF_PROPERTIES)[2]
    size = int.from_bytes(properties[24:32], "little")
    return start + size if size else None


def matroska_end(file: FileBytes, start: int) -> int | None:
    """Return the end of the segment, or None if it was written as a stream."""
    head = file.read(start, 256)
    content, size = _ebml_element(head, 0)
    content, size = _ebml_element(head, content + (size or 0))
    return start + content + size if size else None


def matroska_is_cut(file: FileBytes, start: int, stop: int) -> bool | None:
    """Return whether the last cluster of a stream runs past `stop`."""
    tail = _tail(file, start, stop, LONGEST_CLUSTER)
    if not (clusters := [found.start() for found in CLUSTER.finditer(tail)]):
        return None
    position = clusters[-1]
    while position < len(tail) and tail[position]:
        content, size = _ebml_element(tail, position)
        position = content + (size or 0)  # an element of unknown size is entered
    return position > len(tail)


def _ebml_element(data: bytes, start: int) -> tuple[int, int | None]:
    """Return where an element's content starts, and its size if that is known."""
    at = start + 9 - int.from_bytes(data[start : start + 1]).bit_length()
    width = 9 - int.from_bytes(data[at : at + 1]).bit_length()
    unknown = (1 << 7 * width) - 1
    size = int.from_bytes(data[at : at + width]) & unknown
    return at + width, None if size == unknown else size


def ogg_is_cut(file: FileBytes, start: int, stop: int) -> bool:
    """Return whether the last page is incomplete, or lacks the flag that ends a stream."""
    tail = _tail(file, start, stop, LONGEST_OGG_TAIL)
    page = tail[max(tail.rfind(b"OggS\0"), 0) :]
    if len(page) < 27 or not page.startswith(b"OggS"):
        return True
    is_last = page[5] & 4 or stop < file.size  # radio streams go on to the next song without the flag
    return not is_last or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]])


def flv_is_cut(file: FileBytes, start: int, stop: int) -> bool:
    """Return whether the last four bytes fail to give the size of the last tag."""
    size = int.from_bytes(file.read(stop - 4, 4))
    return size > stop - 4 - start or int.from_bytes(file.read(stop - 3 - size, 3)) + 11 != size


def transport_stream_is_cut(file: FileBytes, stop: int) -> bool:
    """Return whether the last packet lacks its sync byte, at either of the sizes that packets have."""
    return all(file.read(max(stop - size, 0), 1) != b"G" for size in (188, 204))


def _tail(file: FileBytes, start: int, stop: int, size: int) -> bytes:
    return file.read(max(start, stop - size), min(size, stop - start))

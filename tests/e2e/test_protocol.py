"""`kProtocol` must rise when anything that crosses between two ends changes."""

import hashlib
import re

from harness import ROOT, TestCase, main

# Add a line for a new protocol. Change the last one only if no byte on the wire differs, as after a rename.
DIGESTS = {
    4: "1d07aecd4ec856d7",
}
# These are layouts from top to bottom.
WHOLE_FILES = ("transport/protocol/wire.h", "transport/tcp/frame.h")
# Types that cross without UCTOOL_FIELDS, to_blob(), from_blob() or load().
OTHER_TYPES = ("Cause", "Fault", "RingLayout")


def sources():
    return {str(path.relative_to(ROOT / "src")): path.read_text() for path in sorted((ROOT / "src").rglob("*"))
            if path.suffix in (".cc", ".h")}


def definitions(code):
    """The name and the data members of each struct, and the values of each enum."""
    for found in re.finditer(r"\b(struct|enum)(?: class| \[\[\S+\]\])? (\w+)[^;{()]*\{", code):
        depth, end = 1, found.end()
        while depth:
            depth += {"{": 1, "}": -1}.get(code[end], 0)
            end += 1
        body, replaced = code[found.end():end - 1], found[1] == "struct"
        while replaced:
            body, replaced = re.subn(r"\{[^{}]*\}", ";", body)
        members = [part for part in body.split(";") if "(" not in part.partition("=")[0] and "operator" not in part]
        yield found[2], found[0] + ";".join(part for part in members if part.strip())


def digest(files):
    code = {path: re.sub(r"//.*", "", text) for path, text in files.items()}
    everything = "\n".join(code.values())
    defined = [entry for text in code.values() for entry in definitions(text)]
    parts = re.findall(r"^UCTOOL_FIELDS\([^)]*\)", everything, re.M) + [code[path] for path in WHOLE_FILES]
    names = {*OTHER_TYPES, *re.findall(r"\b(?:UCTOOL_FIELDS\(|to_blob\(|from_blob<|load<)(?:\w+::)*(\w+)", everything),
             *(name for name, text in defined if "kName =" in text and "Reply" in text)}
    while True:
        texts = [text for name, text in defined if name in names]
        used = {word for text in texts for word in re.findall(r"\b[A-Z]\w+", text)}
        if used <= names:
            return hashlib.sha256("".join(sorted("".join(part.split()) for part in parts + texts)).encode()).hexdigest()
        names |= used


class Protocol(TestCase):
    def test_the_number_fits_the_formats(self):
        files = sources()
        number = int(re.search(r"kProtocol = (\d+)", files["session/pairing.cc"])[1])
        self.assertEqual(digest(files)[:16], DIGESTS.get(number), "raise kProtocol, and add its digest")

    def test_changes_of_each_kind_are_seen(self):
        files = sources()
        before = digest(files)
        for path, old, new, matters in (
                ("session/pairing.cc", "UCTOOL_FIELDS(Hello, protocol, ", "UCTOOL_FIELDS(Hello, ", True),
                ("session/pairing.cc", '"hello"', '"hi"', True),
                ("base/verdict.h", "  kNote,", "", True),
                ("transport/verbs/ud/channel.h", "struct Header {", "struct Header { uint8_t more;", True),
                ("transport/tcp/frame.h", "struct Head {", "struct Head { uint8_t more;", True),
                ("transport/tcp/frame.h", "struct Head {", "struct Head {  // A comment.\n", False),
                ("session/pairing.cc", "hello.protocol != kProtocol", "kProtocol != hello.protocol", False)):
            self.assertIn(old, files[path])
            self.assertEqual(digest({**files, path: files[path].replace(old, new)}) != before, matters, new)


if __name__ == "__main__":
    main()

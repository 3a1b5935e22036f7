"""Configs as people type them."""

import re

import numpy as np
import pytest

PLAIN = "[data]\ntrain = {path}\n[solve]\nmethod = none\n[patches]\nsize = 2\nboundary = valid\n"
SPELLINGS = {
    "plain": lambda text: text.encode(),
    "bom and crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "big-endian utf-16": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "indents and comments": lambda text: text.replace("\n", " # why\n; note\n\t ").encode(),
    "quotes": lambda text: re.sub("= (.*)", r'= "\1"', text).encode(),
    "curly quotes": lambda text: text.replace("valid", "\u201cvalid\u201d").encode(),
    "no-break spaces": lambda text: text.replace(" = ", "\xa0=\xa0").encode(),
    "capitals": lambda text: text.replace("boundary = valid", "Boundary: VALID").encode(),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings(pk, name):
    folder = pk.folder / ("my data, 12:30 “été”#1;" + "x" * 200)
    folder.mkdir()
    np.savez(folder / "a=b.npz", x=np.ones((3, 4, 5)), other=np.ones(2))
    config = pk.path(".ini")
    config.write_bytes(SPELLINGS[name](PLAIN.format(path=folder / "a=b.npz:x")))
    assert pk.json("plan", {}, config)["order"] == 3 * (3 * 4)


@pytest.mark.parametrize("text, cause", [
    ("[data]\nn = 1\n\n[DATA]\nN = 2\n", "line 5: duplicate key data.n, already set on line 2"),
    ("[kernel]\ngamma = 0,5\n", "line 2: kernel.gamma is '0,5'"),
    ('[data]\ntrain = "a" b\n', "line 2: quotes"),
    ("[data\n", "line 1"),
])
def test_refusals(pk, text, cause):
    config = pk.path(".ini")
    config.write_text(text)
    assert cause in pk.error("run", {}, config)

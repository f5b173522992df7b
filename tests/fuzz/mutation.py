"""Damages sound inputs at random."""

TOKENS = [
    *(bytes([byte]) for byte in b"\0\t\n\r \"'\\,;|:-+*/=<>()[]{}&!#%?.@`~_09eE\x80\xff"),
    *b"'' \"\" -- ** <<: &a *a !!binary --- null NaN 1e999 -0 0.000 99999999999999999999 \\ud800".split(),
    *b"\\u0000 \\U00110000 9999-12-31 0000-00-00 2147483648 RECORD RECORDMODE".split(),
    *(text.encode() for text in ["ß", "İ", "²", "٣", "\u2028", "\ufeff", "\xa0", "😀"]),
    b"\xff\xff\xff\x7f",
    b"9" * 5000,
    b"(" * 200,
    b"[" * 2000,
]


def mutated(random, data, others=()):
    for _ in range(random.choice([1, 1, 1, 2, 3, 8])):
        start = random.randint(0, len(data))
        end = start + random.choice([0, 0, 1, 1, 2, 4, 16, 64])
        data = data[:start] + _piece(random, data[start:end], [data, *others]) + data[end:]
    return data[: random.randint(0, len(data))] if random.random() < 0.03 else data


def _piece(random, old, donors):
    match random.randrange(7):
        case 0:
            return b""
        case 1:
            return random.randbytes(len(old))
        case 2:
            return old * random.choice([2, 3, 100])
        case 3:
            donor = random.choice(donors)
            start = random.randint(0, len(donor))
            return donor[start : start + random.randint(1, 40)]
    return random.choice(TOKENS)

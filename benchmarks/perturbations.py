"""Seeded perturbations of a text."""

import random
import string


def add_typo(text: str, rng: random.Random) -> str:
    """Delete, transpose, insert or replace one character."""
    index, letter = rng.randrange(len(text)), rng.choice(string.ascii_lowercase)
    prefix, suffix = text[:index], text[index:]
    return prefix + rng.choice([suffix[1:], suffix[1::-1] + suffix[2:], letter + suffix, letter + suffix[1:]])


def augment_text(text: str, rng: random.Random) -> str:
    """Return a near-duplicate: delete a word, transpose two words, add a typo, or add a greeting or thanks."""
    words = text.split()
    index = rng.randrange(len(words))
    deleted = words[:index] + words[index + 1 :]
    transposed = words[:index] + words[index : index + 2][::-1] + words[index + 2 :]
    return rng.choice(
        [" ".join(deleted) or text, " ".join(transposed), add_typo(text, rng), f"hello, {text}", f"{text} thanks"]
    )


def generate_random_letters(rng: random.Random) -> str:
    """Return 4 to 9 words of 2 to 8 random letters."""
    return " ".join("".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 8))) for _ in range(rng.randint(4, 9)))

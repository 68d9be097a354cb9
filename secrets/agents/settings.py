# Merges JSON into files. The arguments are pairs of a path and an object.
import json
import os
import sys


def merged(old, new):
    if not isinstance(old, dict) or not isinstance(new, dict):
        return new
    return {**old, **{key: merged(old.get(key), value) for key, value in new.items()}}


for path, text in zip(sys.argv[1::2], sys.argv[2::2]):
    try:
        with open(path, encoding="utf-8") as file:
            old = json.loads(file.read().strip() or "{}")
    except FileNotFoundError:
        old = {}
    except ValueError:
        continue  # It may have comments, which writing it would lose.
    new = merged(old, json.loads(text))
    if new != old:
        path = os.path.realpath(path)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        staged = path + "." + os.urandom(8).hex()
        with open(os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            json.dump(new, file, indent=2)
        os.replace(staged, path)

"""Checks receipts by the text of RFC 9162 and C2SP's signed-note and tlog-checkpoint."""

import json
import sys
from base64 import b64decode
from hashlib import sha256

import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey


def leaf(entry):
    return sha256(b"\0" + entry).digest()


def node(left, right):
    return sha256(b"\1" + left + right).digest()


def tree_hash(entries):
    if len(entries) == 1:
        return leaf(entries[0])
    split = 1 << (len(entries) - 1).bit_length() - 1
    return node(tree_hash(entries[:split]), tree_hash(entries[split:]))


def root_from_proof(index, size, top, proof):
    last = size - 1
    for sibling in proof:
        assert last > 0
        if index & 1 or index == last:
            top = node(sibling, top)
            while index and not index & 1:
                index, last = index >> 1, last >> 1
        else:
            top = node(top, sibling)
        index, last = index >> 1, last >> 1
    assert last == 0
    return top


def open_checkpoint(note, verifier_key):
    name, key_id, key = verifier_key.split("+", 2)
    key = b64decode(key)
    assert key[0] == 1
    assert sha256(name.encode() + b"\n" + key).hexdigest()[:8] == key_id
    text, signature_line = note.split("\n\n")
    dash, signer, signature = signature_line.removesuffix("\n").split(" ")
    signature = b64decode(signature)
    assert (dash, signer, signature[:4].hex()) == ("\u2014", name, key_id)
    Ed25519PublicKey.from_public_bytes(key[1:]).verify(signature[4:], f"{text}\n".encode())
    origin, size, root = text.split("\n")
    assert origin == name
    return int(size), b64decode(root)


data = json.load(sys.stdin.buffer)
log = [event.encode() for event in data["events"]]
for receipt in data["receipts"]:
    size, root = open_checkpoint(receipt["checkpoint"], receipt["verifier_key"])
    assert tree_hash(log[:size]) == root
    for proved in receipt["events"]:
        event, proof = proved["event"], map(b64decode, proved["proof"])
        assert root_from_proof(event["seq"] - 1, size, leaf(rfc8785.dumps(event)), proof) == root
        print(event["seq"])

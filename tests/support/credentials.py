"""Certificates and NATS credentials of a test's own, made with `openssl`."""

import base64
import binascii
import json
import os
import subprocess

# What stands before a bare Ed25519 seed in PKCS #8.
PKCS8 = bytes.fromhex("302e020100300506032b657004220420")


def openssl(*args, cwd):
    return subprocess.run(["openssl", *args], cwd=cwd, capture_output=True, check=True).stdout


def make_certificate(folder, name, *, ca=None, host=None):
    """Writes `name`.pem and `name`.key: a CA's, or one that `ca` signed."""
    flags = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", f"/CN={name}"]
    flags += ["-CA", f"{ca}.pem", "-CAkey", f"{ca}.key"] if ca else []
    flags += ["-addext", f"subjectAltName={host}"] if host else []
    openssl("req", "-x509", *flags, "-keyout", f"{name}.key", "-out", f"{name}.pem", cwd=folder)


def _nkey(raw):
    return base64.b32encode(raw + binascii.crc_hqx(raw, 0).to_bytes(2, "little")).decode().rstrip("=")


def _base64(raw):
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


class Key:
    """An NKey. `kind` is its first letter: O for an operator, A for an account, U for a user."""

    def __init__(self, folder, kind):
        secret, prefix = os.urandom(32), (ord(kind) - ord("A")) << 3
        self.file = folder / f"{secret[:4].hex()}.der"
        self.file.write_bytes(PKCS8 + secret)
        public = openssl("pkey", "-inform", "DER", "-in", self.file, "-pubout", "-outform", "DER", cwd=folder)
        self.public = _nkey(bytes([prefix]) + public[-32:])
        self.seed = _nkey(bytes([(ord("S") - ord("A")) << 3 | prefix >> 5, (prefix & 31) << 3]) + secret)

    def vouch(self, subject, **nats):
        """A JWT."""
        claims = {"iat": 1, "iss": self.public, "sub": subject.public, "nats": {"version": 2, **nats}}
        text = ".".join(_base64(json.dumps(part).encode()) for part in ({"typ": "JWT", "alg": "ed25519-nkey"}, claims))
        message = self.file.with_suffix(".txt")
        message.write_text(text)
        flags = ["-sign", "-rawin", "-keyform", "DER", "-inkey", self.file, "-in", message]
        return f"{text}.{_base64(openssl('pkeyutl', *flags, cwd=self.file.parent))}"


def make_credentials(folder):
    """Writes good.creds and stranger.creds, and returns the config of a server that takes only the first."""
    operator, account, stranger, user = (Key(folder, kind) for kind in "OAAU")
    unlimited = dict.fromkeys(["subs", "data", "payload"], -1)
    for name, issuer in ("good", account), ("stranger", stranger):
        parts = {"NATS USER JWT": issuer.vouch(user, type="user", **unlimited), "USER NKEY SEED": user.seed}
        blocks = (f"-----BEGIN {title}-----\n{text}\n------END {title}------\n\n" for title, text in parts.items())
        (folder / f"{name}.creds").write_text("".join(blocks))
    vouched = operator.vouch(account, type="account", limits={"conn": -1, "wildcards": True, **unlimited})
    trusted = operator.vouch(operator, type="operator")
    return f'operator: "{trusted}"\nresolver: MEMORY\nresolver_preload: {{{account.public}: "{vouched}"}}'

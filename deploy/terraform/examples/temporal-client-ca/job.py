"""Appends a CA to the bundle, or removes one: python job.py append|remove CA.pem"""

import re
import ssl
import sys
from pathlib import Path

import boto3

SECRET = "temporal/prod/certs"


def certificates_in(text):
    blocks = re.findall("-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", text, re.DOTALL)
    return [ssl.PEM_cert_to_DER_cert(block) for block in blocks]


if len(sys.argv) != 3 or sys.argv[1] not in ("append", "remove"):
    sys.exit(__doc__)
action, path = sys.argv[1:]
given = certificates_in(Path(path).read_text(encoding="utf-8"))
if not given:
    sys.exit(f"{path} contains no PEM certificate.")

client = boto3.client("secretsmanager", region_name="us-east-1")
stored = certificates_in(client.get_secret_value(SecretId=SECRET)["SecretString"])
bundle = [certificate for certificate in stored if certificate not in given]
if action == "append":
    bundle += given

# The order and the blank lines do not matter, since certcanon compares the set of CAs.
client.put_secret_value(SecretId=SECRET, SecretString="\n".join(map(ssl.DER_cert_to_PEM_cert, bundle)))

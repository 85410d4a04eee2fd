"""Runs moto's server with staging labels that follow the Secrets Manager API reference. It takes moto's arguments.

In moto itself a put erases the labels of the version that it replaces, a label can be on two versions at once,
a read misses a move of AWSCURRENT, and versions of one second have no order.
"""

import json
import time

from moto.secretsmanager.exceptions import InvalidParameterException, SecretNotFoundException
from moto.secretsmanager.models import FakeSecret, SecretsManagerBackend
from moto.server import main


def holder_of(secret, label):
    for version_id, version in secret.versions.items():
        if label in version["version_stages"]:
            return version_id
    return None


def attach(secret, label, version_id):
    """Takes the label off whichever version has it, and puts it on this one, if any."""
    holder = holder_of(secret, label)
    if holder:
        secret.versions[holder]["version_stages"].remove(label)
    if version_id:
        secret.versions[version_id]["version_stages"].append(label)
    if label == "AWSCURRENT":
        secret.default_version_id = version_id
        if holder and holder != version_id:
            attach(secret, "AWSPREVIOUS", holder)


def add_current_version(secret, version, version_id):
    labels = version["version_stages"]
    secret.versions[version_id] = {**version, "version_stages": []}
    for label in labels:
        attach(secret, label, version_id)


def update_secret_version_stage(backend, secret_id, version_stage, remove_from_version_id, move_to_version_id):
    if secret_id not in backend.secrets:
        raise SecretNotFoundException()
    secret = backend.secrets[secret_id]
    holder = holder_of(secret, version_stage)
    if move_to_version_id and move_to_version_id not in secret.versions:
        raise InvalidParameterException(f"Not a valid version: {move_to_version_id}")
    allowed_holders = [remove_from_version_id] if remove_from_version_id else [None, move_to_version_id]
    if holder not in allowed_holders:
        raise InvalidParameterException(f"Staging label {version_stage} is attached to version {holder}.")
    attach(secret, version_stage, move_to_version_id)
    return secret.arn, secret.name


add_secret_in_whole_seconds = SecretsManagerBackend._add_secret


def add_secret(backend, secret_id, *arguments, **options):
    known = set(backend.secrets[secret_id].versions) if secret_id in backend.secrets else set()
    secret, has_value = add_secret_in_whole_seconds(backend, secret_id, *arguments, **options)
    for version_id in secret.versions.keys() - known:
        secret.versions[version_id]["createdate"] = time.time()
    return secret, has_value


def list_secret_version_ids(backend, secret_id):
    if secret_id not in backend.secrets:
        raise SecretNotFoundException()
    secret = backend.secrets[secret_id]
    versions = [
        {"VersionId": version_id, "CreatedDate": version["createdate"], "VersionStages": version["version_stages"]}
        for version_id, version in secret.versions.items()
    ]
    return json.dumps({"ARN": secret.arn, "Name": secret.name, "Versions": versions})


SecretsManagerBackend.list_secret_version_ids = list_secret_version_ids
FakeSecret.reset_default_version = add_current_version
SecretsManagerBackend.update_secret_version_stage = update_secret_version_stage
SecretsManagerBackend._add_secret = add_secret
main()

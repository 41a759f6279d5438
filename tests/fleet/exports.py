"""A tenant's log, as an auditor gets it."""

import subprocess
import uuid


def verified_export(tenant, control, earlier=None):
    """Exports the whole log through `control`, has `cordon verify` pass it, and gives the file."""
    binary, file = tenant.fleet.binary, tenant.fleet.folder / f"{uuid.uuid4().hex}.zip"
    env = {"CORDON_URL": control.url, "CORDON_TENANT": tenant.slug, "CORDON_API_KEY": tenant.auditor.key}
    subprocess.run([binary, "evidence", "export", "--output", file], env=env, check=True, timeout=60)
    key = tenant.at(control, "auditor")("GET", "/evidence/key")["public_key"]
    extends = ["--earlier", earlier] if earlier else []
    subprocess.run([binary, "verify", file, "--key", key, *extends], check=True, timeout=60)
    return file

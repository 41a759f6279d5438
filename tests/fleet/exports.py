"""A tenant's log, as an auditor gets it."""

import subprocess
import uuid


def verified_export(tenant, control, earlier=None, excerpts=False):
    """Exports the whole log through `control`, has `cordon verify` pass it, and gives the file."""
    binary, file = tenant.fleet.binary, tenant.fleet.folder / f"{uuid.uuid4().hex}.zip"
    asker, flags = (tenant.admin, ["--excerpts"]) if excerpts else (tenant.auditor, [])
    env = {"CORDON_URL": control.url, "CORDON_TENANT": tenant.slug, "CORDON_API_KEY": asker.key}
    subprocess.run([binary, "evidence", "export", "--output", file, *flags], env=env, check=True, timeout=60)
    key = tenant.at(control, "auditor")("GET", "/evidence/key")["public_key"]
    extends = ["--earlier", earlier] if earlier else []
    subprocess.run([binary, "verify", file, "--key", key, *extends], check=True, timeout=60)
    return file

import subprocess
import uuid

from installation import Api, eventually
from playwright.sync_api import expect
from visitor import HOSTILE


def fill(visitor, **fields):
    for name, value in fields.items():
        visitor.page.locator(f"main [name={name}]").fill(value)


def pasted(visitor):
    return visitor.page.locator(".copyable pre").all_inner_texts()


def press_in_row(visitor, table, word, name):
    row = visitor.page.get_by_role("region", name=table).get_by_role("row").filter(has_text=word)
    with visitor.page.expect_navigation():
        row.get_by_role("button", name=name).first.click()


def test_a_new_key_works_as_pasted_until_it_is_stopped(visit, tenant, provider):
    admin = visit("admin")
    admin.open("/settings")
    fill(admin, name=HOSTILE)
    admin.press("Create the key")
    assert "A name is 1 to 128" in admin.text()
    expect(admin.page.get_by_label("Name")).to_have_value(HOSTILE)
    admin.check("settings refused")

    fill(admin, name="billing bot")
    admin.page.get_by_label("Expires").select_option("30")
    admin.press("Create the key")
    admin.check("settings new key")
    key, curl, *programs = pasted(admin)

    def gateway_answers(key, status):
        eventually(status, lambda: Api(tenant.gateway, key).status("POST", "/v1/messages") == status)

    gateway_answers(key, 400)
    assert b"Done." in subprocess.run(["sh", "-c", curl], capture_output=True, check=True, timeout=30).stdout
    for program in programs:
        exec(program, scope := {})
        scope["client"].close()
    assert [provider.take().path for _ in range(3)] == ["/v1/chat/completions"] * 2 + ["/v1/messages"]

    admin.follow("Done")
    assert key not in admin.page.content()
    admin.press("Suspend")
    gateway_answers(key, 403)
    admin.check("settings keys")
    admin.press("Resume")
    admin.page.get_by_text("Suspend an agent by name").click()
    for name, outcome in [("biling bot", "No such agent"), ("billing bot", "suspended")]:
        admin.page.get_by_role("textbox", name="Agent").fill(name)
        admin.press("Suspend this agent")
        assert outcome in admin.text()
    admin.press("Resume")
    press_in_row(admin, "Keys", "billing bot", "Rotate")
    successor = pasted(admin)[0]
    admin.follow("Done")
    press_in_row(admin, "Keys", "rotated", "Revoke")
    gateway_answers(key, 401)
    gateway_answers(successor, 400)


def test_stored_secrets_stay_hidden_and_with_their_url(visit, tenant, provider):
    admin, secret = visit("admin"), uuid.uuid4().hex
    admin.open("/settings/providers")
    fill(admin, name="openai", base_url=provider.url, models=HOSTILE[:200], api_key=secret)
    admin.press("Add")
    assert "exists already" in admin.text()
    assert secret not in admin.page.content()
    fill(admin, name="in house", api_key=secret)
    admin.press("Add")
    admin.check("settings providers")
    admin.follow("in house")
    assert secret not in admin.page.content()
    fill(admin, models="a-*, b")
    admin.press("Save")
    stored = tenant.admin("GET", "/providers/in%20house")
    assert (stored["models"], stored["has_api_key"]) == (["a-*", "b"], True)
    admin.follow("in house")
    fill(admin, base_url=provider.url + "/moved")
    admin.press("Save")
    assert "a new base URL needs the key again" in admin.text()
    admin.check("settings provider refused")
    admin.page.get_by_label("Remove what is stored").check()
    admin.press("Save")
    assert not tenant.admin("GET", "/providers/in%20house")["has_api_key"]

    admin.follow("Tool servers")
    fill(admin, name="crm", url=f"{provider.url}/mcp?key={secret}", headers=f"X-Key: {secret}\nX-Team: a")
    admin.press("Add")
    assert "x-key, x-team" in admin.text()
    admin.follow("crm")
    assert secret not in admin.page.content()
    fill(admin, url=provider.url + "/moved")
    admin.press("Save")
    assert "needs the headers again" in admin.text()
    admin.check("settings tool server")
    admin.press("Delete")
    assert "No tool servers yet" in admin.text()


def test_a_webhook_is_pinged_redelivered_and_rotated(visit, tenant, receiver):
    admin = visit("admin")
    admin.open("/settings/webhooks")
    fill(admin, name="on call", url=receiver.url + "/hook")
    admin.page.get_by_label("budget.warning").check()
    admin.press("Add")
    [secret] = pasted(admin)
    admin.follow("Done")
    expect(admin.page.get_by_label("budget.warning")).to_be_checked()
    admin.press("Send a ping")
    assert receiver.take().json["type"] == "webhook.ping"
    expect(admin.page.locator("#deliveries")).to_contain_text("delivered", timeout=20_000)
    admin.check("settings webhook")
    admin.press("Redeliver")
    assert receiver.take().json["type"] == "webhook.ping"
    admin.press("Rotate the secret")
    [rotated] = pasted(admin)
    assert rotated != secret
    admin.follow("Done")
    admin.press("Save")
    assert rotated not in admin.page.content()
    assert tenant.admin("GET", "/webhooks/on%20call")["events"] == ["budget.warning"]
    admin.check("settings webhooks")


def test_only_an_admin_sets_retention(visit, tenant):
    admin = visit("admin")
    admin.open("/settings/retention")
    fill(admin, days="30")
    admin.press("Save")
    assert "no longer than records" in admin.text()
    fill(admin, excerpt_days="7")
    admin.press("Save")
    admin.check("settings retention")
    assert tenant.admin("GET", "/retention") == {"days": 30, "excerpt_days": 7}

    auditor = visit("auditor")
    for path in ["", "/providers", "/providers/openai", "/tool-servers", "/webhooks", "/retention"]:
        assert auditor.open(f"/settings{path}") == 403

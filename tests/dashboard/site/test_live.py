import httpx


def test_the_probes_need_no_key(live):
    assert httpx.get(f"{live.url}/healthz").json()["status"] == "ready"
    assert httpx.get(f"{live.url}/livez").status_code == 200


def test_a_browser_without_a_session_sees_the_sign_in_form(live, visitor):
    visitor.goto(f"{live.url}/login")
    assert visitor.get_by_role("button", name="Sign in").is_visible()

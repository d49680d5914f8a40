"""Do the real clients load exported skills?"""

import pytest

pytestmark = pytest.mark.one_database

FOLDERS = {
    "claude": ".claude/skills",
    "codex": ".agents/skills",
    "gemini": ".gemini/skills",
    "copilot": ".copilot/skills",
}


@pytest.mark.long
def test_a_client_offers_an_exported_skill_to_its_model(client, open_memory, home, tmp_path):
    unknown_to_the_client = open_memory(store=tmp_path / "other.db")
    unknown_to_the_client.remember("Cool it slowly", kind="skill", key="Fire a Kiln", trigger="glazing: before cone #6")
    unknown_to_the_client.export(home / FOLDERS[client.name])

    (request,) = client.session("Good morning.")

    assert "fire-a-kiln" in request.text
    # For the mock model, Codex lists even its own skills without their descriptions.
    assert client.name == "codex" or "glazing: before cone #6" in request.text

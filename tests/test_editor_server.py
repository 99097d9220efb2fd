"""The editor's command, and what its server answers and refuses."""

import json
import socket
from io import BytesIO
from urllib.parse import urlsplit

import httpx
import numpy as np
import pytest
from editing import edit_command, save, serving
from loudspeaker import noise
from recordings import ffmpeg
from speech import say, write_wav
from transcripts import segment, transcript
from waiting import until

from wordclock.cli import main
from wordclock.formats.registry import FORMATS
from wordclock.media import open_audio
from wordclock.subtitles.styles import HOUSES

LOOK = {"tab": "a", "version": ""}


@pytest.fixture
def path(tmp_path):
    result = transcript(
        segment("A secret word.", 1, speaker="Ann"), duration=4, provenance={"audio_sha256": "0"}
    )
    return save(tmp_path / "talk.json", result)


@pytest.fixture
def client(path):
    write_wav(path.with_name("noise.wav"), noise(4))
    recording = ffmpeg(path.parent, "-i noise.wav talk.flac")
    with serving(path, recording) as address, httpx.Client(base_url=address, trust_env=False) as own:
        yield own


def test_only_its_own_page_can_read_or_change_anything(client, path):
    before, root = path.read_bytes(), client.base_url.copy_with(path="/")
    version = client.post("edit", json=LOOK).json()["version"]
    edit = {"tab": "a", "version": version, "edit": {"name": "strike", "first": 0, "stop": 1}}
    assert client.base_url.host == "127.0.0.1"
    for prefix, headers in [
        (str(root), {}),
        (f"{root}wrong/", {}),
        ("", {"Origin": "https://example.com"}),
        ("", {"Origin": "null"}),
        ("", {"Host": f"example.com:{root.port}"}),
    ]:
        answers = [client.get(prefix + name, headers=headers) for name in ("", "recording", "sound.wav")]
        answers.append(client.post(f"{prefix}edit", json=edit, headers=headers))
        assert {answer.status_code for answer in answers} == {403}
    assert client.post("edit", content=json.dumps(edit), headers={"Content-Type": "text/plain"}).is_error
    assert client.get("talk.json").status_code == 404 and path.read_bytes() == before
    headers = client.get("").headers
    assert (
        headers["Cross-Origin-Resource-Policy"] == "same-origin"
        and "'none'" in headers["Content-Security-Policy"]
    )
    assert not any(name.startswith("access-control") for name in headers)
    assert client.post("edit", json=edit).is_success and path.read_bytes() != before


def test_a_request_that_makes_no_sense_changes_nothing(client, path):
    before, look = path.read_bytes(), {**LOOK, "version": client.post("edit", json=LOOK).json()["version"]}
    for edit in [
        {"name": "burn"},
        {"name": "edge", "place": 0, "side": "middle", "time": 1},
        {"name": "edge", "place": 0, "side": "end", "time": float("nan")},
        {"name": "type", "head": 0, "tail": 0, "paragraphs": [[1, 2]], "run": 0},
        [],
    ]:
        content = json.dumps({**look, "edit": edit})
        assert client.post(
            "edit", content=content, headers={"Content-Type": "application/json"}
        ).is_client_error
    assert client.post("export", json={"format": "../x", "style": "default"}).is_client_error
    assert path.read_bytes() == before


def test_the_sound_is_served_in_any_range(client):
    whole = client.get("sound.wav").content
    assert np.hstack(list(open_audio(BytesIO(whole)).blocks())) == pytest.approx(noise(4), abs=1e-3)
    for first, last in (0, 9), (41, 70_000), (100_001, ""):
        part = client.get("sound.wav", headers={"Range": f"bytes={first}-{last}"})
        assert (part.status_code, part.content) == (206, whole[first : (last or len(whole)) + 1])
    assert client.get("sound.wav", headers={"Range": f"bytes={len(whole)}-"}).status_code == 416


def test_every_format_is_exported_and_no_input_is_written_over(client, path):
    before = path.read_bytes()
    for format in FORMATS:
        written = client.post("export", json={"format": format, "style": "netflix"}).json()
        assert written == str(path.with_suffix(".new.json" if format == "json" else f".{format}"))
    assert path.read_bytes() == before and "A secret word." in path.with_suffix(".srt").read_text()


@pytest.mark.parametrize(("seconds", "doubt"), [(9, "lasts 0:09"), (4, "not the very file")])
def test_the_wrong_recording_is_named(path, seconds, doubt):
    with serving(path, write_wav(path.with_name("other.wav"), noise(seconds))) as address:
        until(lambda: doubt in httpx.post(f"{address}edit", json=LOOK, trust_env=False).json()["doubt"])


def test_a_recording_is_transcribed_first_and_a_second_command_finds_the_editor(tmp_path):
    write_wav(tmp_path / "talk.wav", say("Good morning to all of you."))
    with edit_command("talk.wav", "--model", "tiny", "--language", "en", cwd=tmp_path) as (process, address):
        answer = httpx.post(f"{address}edit", json=LOOK, trust_env=False).json()
        assert "morning" in answer["articles"][0] and not answer["doubt"]
        with edit_command(tmp_path / "talk.json") as (second, again):
            assert (again, second.wait()) == (address, 0)
    assert process.returncode == 0 and urlsplit(address).hostname == "127.0.0.1"


def test_bad_input_gets_one_line(path, capsys):
    path.with_name("notes.txt").write_text("No times here.")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, message in [
            ([path.with_name("none.json")], "no such file"),
            ([path, "--media", path.with_name("none.mp3")], "no such file"),
            ([path.with_name("notes.txt")], "wordclock align"),
            ([path, "--port", taken.getsockname()[1]], "cannot listen"),
        ]:
            assert main(["edit", *map(str, arguments), "--browser", "False"]) == 1
            [line] = capsys.readouterr().err.splitlines()
            assert message in line


def test_the_page_offers_every_style(client):
    assert all(f"<option>{style}</option>" in client.get("").text for style in HOUSES)

"""Flags and messages: what the command line does before it needs a model."""

import argparse
import os
import pty
import re
import subprocess
import sys
from importlib import import_module

import pytest
from speech import silence, write_wav

import wordclock
from wordclock.cli import COMMANDS, live, main
from wordclock.cli.transcribe import build_parser
from wordclock.errors import UsageError
from wordclock.option_hints import RENAMED


def parsed(line):
    return vars(build_parser().parse(line.split()))


def test_every_flag_of_openai_whisper_reads_alike(monkeypatch):
    from whisper.transcribe import cli

    def caught(parser):
        raise LookupError(parser)

    with monkeypatch.context() as patch, pytest.raises(LookupError) as stop:
        patch.setattr(argparse.ArgumentParser, "parse_args", caught)
        cli()
    (theirs,) = stop.value.args
    flags = [action for action in theirs._actions if action.option_strings and action.dest != "help"]
    assert len(flags) == 32
    for action in flags:
        kind = getattr(action.type, "__name__", "str")
        values = {
            "str2bool": ["True", "False"],
            "valid_model_name": ["tiny"],
            "str": ["1,2"],
            "float": ["0.5"],
        }
        tried = action.choices or values.get(kind) or (["3"] if action.dest == "threads" else ["3", "None"])
        for flag in [*action.option_strings, f"--{action.dest.replace('_', '-')}"]:
            for value in tried[:6]:
                ours = build_parser().parse(["a.wav", flag, value])
                wanted = getattr(theirs.parse_args(["a.wav", action.option_strings[0], value]), action.dest)
                got = getattr(ours, action.dest)
                assert got in (wanted, [wanted]) or str(got) == wanted
    ours = parsed("a.wav")
    differing = {action.dest for action in flags if str(ours[action.dest]) != str(action.default)}
    on_purpose = {"beam_size", "condition_on_previous_text", "word_timestamps", "device"}
    assert differing - {"temperature", "output_format"} == on_purpose


def test_files_and_flags_mix_freely():
    values = parsed(
        "--split-channels a.wav -f srt b.wav --stride_length_s 4 2 -f JSON --suppress_tokens -1,220 -"
    )
    assert list(map(str, values["audio"])) == ["a.wav", "b.wav", "-"]
    assert (values["split_channels"], values["stride_length_s"]) == (True, (4, 2))
    assert (values["output_format"], values["suppress_tokens"]) == (["srt", "json"], "-1,220")
    assert str(parsed("--verbose false -- --odd-name.wav")["audio"][0]) == "--odd-name.wav"


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("", 2, "required: FILE"),
        ("a.wav --nonsense", 2, "--nonsense"),
        ("a.wav --langauge de", 2, "--langauge: did you mean --language?"),
        ("a.wav --vad-filter=True", 2, "--vad-filter: leave it out"),
        ("a.wav --no_align", 2, "use --word_timestamps False"),
        ("a.wav --align a.txt", 2, "run wordclock align"),
        ("a.wav -osrt", 2, "-osrt: use --output_format srt"),
        ("-l de --karaoke -f a.wav", 2, "-l: use --language; --karaoke: use --highlight_words ("),
        ("a.wav -f doc", 2, "unknown format"),
        ("a.wav --beam_size 0", 2, "at least 1"),
        ("a.wav --max_initial_timestamp inf", 2, "finite"),
        ("a.wav --clip_timestamps inf", 2, "seconds that rise"),
        ("a.wav --language elvish", 2, "unknown language"),
        ("a.wav --beam_size many", 2, "invalid int"),
        ("a.wav --verbose=maybe", 2, "True or False"),
        ("a.wav --fps fast", 2, "fps"),
        ("a.wav --highlight_words --word_timestamps False", 2, "needs --word_timestamps"),
        ("a.wav --speakers a.rttm --split_channels", 2, "give one of them"),
        ("a.wav --speakers a.rttm", 1, "a.rttm: No such file"),
        ("a.wav -o a.wav/out", 1, "cannot write in the folder"),
        ("[red]\x1b[2Jb.wav", 1, "[red] [2Jb.wav: No such file"),
        ("empty.wav", 1, "empty.wav: it is empty"),
        ("a.wav", 1, "no such model"),
    ],
)
def test_a_mistake_is_one_line_and_comes_before_the_model(tmp_path, monkeypatch, capsys, line, status, cause):
    monkeypatch.chdir(tmp_path)
    write_wav("a.wav", silence(1))
    (tmp_path / "empty.wav").touch()
    assert main(["--model", "absent", *line.split()]) == status
    out, err = capsys.readouterr()
    assert not out and err.startswith("error: ") and err.count("\n") == 1 and cause in err
    assert sorted(os.listdir()) == ["a.wav", "empty.wav"]


@pytest.mark.parametrize(("device", "precision"), [("cpu", "fast"), ("cuda:0", "full")])
def test_fp16_false_means_float32_on_a_gpu_only(tmp_path, monkeypatch, device, precision):
    recipes = []
    monkeypatch.setattr("wordclock.cli.transcribe.chosen_device", lambda wanted: device)
    monkeypatch.setattr("wordclock.batch.runner.run_files", lambda recipe, *_: recipes.append(recipe) or [])
    main([str(write_wav(tmp_path / "a.wav", silence(1))), "-o", str(tmp_path), "--fp16", "False"])
    assert recipes[0].model_options.precision == precision


@pytest.mark.parametrize("command", ["transcribe", *COMMANDS])
def test_help_begins_with_the_everyday_options(command, capsys):
    parser = import_module(f"wordclock.cli.{command}").build_parser()
    listed = {}
    for flag in "-h", "--help":
        with pytest.raises(SystemExit):
            parser.parse([flag])
        listed[flag] = re.findall(r"^  (?:-\w, )?--(\w+)", capsys.readouterr().out, re.MULTILINE)
    assert 3 <= len(parser.everyday) <= 12
    assert listed["-h"] == listed["--help"][: len(parser.everyday)] == list(parser.everyday)
    assert sorted(listed["--help"]) == sorted(flags_of(parser))


def flags_of(parser):
    return [flag[2:] for flag in parser._option_string_actions if flag.startswith("--")]


def test_every_hint_names_a_flag_that_works():
    for ours, theirs in RENAMED.items():
        name, *value = ours.split()
        parser, files = (live.build_parser(), []) if name == "microphone" else (build_parser(), ["a.wav"])
        parser.parse([*files, f"--{name}", *value] if value else files)
        for other in set(theirs.split()) - set(flags_of(parser)):
            with pytest.raises(UsageError, match=f"use --{name}"):
                parser.parse([*files, other if other[0] == "-" else f"--{other}"])


def test_abbreviations_and_attached_values_get_no_hint():
    values = parsed("a.wav --languag de -oout -fsrt --initial_prompt=-l")
    assert (values["language"], values["output_dir"].name, values["output_format"]) == ("de", "out", ["srt"])


def test_python_hints_at_keywords(tiny):
    with pytest.raises(UsageError, match=r'cpu_threads \(use threads\), device_index \(use device="cuda:N"'):
        wordclock.load_model("tiny", cpu_threads=4, device_index=1)
    with pytest.raises(UsageError, match=r"no_align \(use word_timestamps=False\), vad_filter \(leave it"):
        tiny.transcribe(silence(1), vad_filter=True, no_align=True)
    for function, slip in (wordclock.cut, "filers"), (wordclock.burn, "sofft"), (wordclock.clips, "min_scor"):
        with pytest.raises(UsageError, match=rf"{slip} \(did you mean"):
            function("talk.mp4", **{slip: 1})


def test_help_imports_nothing_heavy_and_suits_any_terminal():
    command = [sys.executable, "-X", "importtime", "-m", "wordclock", "--help"]
    done = subprocess.run(
        command, capture_output=True, check=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
    imported = {line.split()[-1] for line in done.stderr.decode().splitlines()}
    assert b"--max_line_width" in done.stdout and "argparse" in imported
    assert not imported & {"numpy", "av", "rich", "openvino", "numba", "torch"}


def test_the_bar_shows_audio_time_and_takes_no_name_for_markup():
    code = """from wordclock.terminal import *
with messages_shown(), progress_bar() as show:
    show("[/b] :cat: صوت.wav", 75, 3700)
    log.warning("[/red] stays")"""
    screen, terminal = pty.openpty()
    environment = os.environ | {"PYTHONIOENCODING": "cp1252", "TERM": "xterm", "COLUMNS": "100"}
    # Read as it runs: on a slow machine the bar is redrawn until the terminal's buffer is full.
    program = subprocess.Popen([sys.executable, "-c", code], stderr=terminal, env=environment)
    os.close(terminal)
    shown = b""
    with open(screen, "rb", buffering=0) as file, pytest.raises(OSError):
        while True:
            shown += file.read(4096)
    assert program.wait() == 0
    for text in (b"[/b] :cat:", b"1:15 of 1:01:40", b"warning: [/red] stays"):
        assert text in shown

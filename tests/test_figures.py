"""What the figures show, and that it can be read."""

import itertools

import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.text import Text

from helpers import row
from ptbench.report.figures.gallery import LATE
from ptbench.report.figures.styles import styles
from ptbench.report.render import render
from reporting import ENSEMBLE, LABELS, ROWS, lines, predicted, read, seeds, write, write_everything


def test_a_point_is_the_mean_over_seeds_with_one_standard_error(tmp_path, drawn):
    longer = [each | {"budget": 16, "epochs": 16, "accuracy": each["accuracy"] + 10} for each in ROWS[:2]]
    (axes,) = drawn(write(tmp_path, ROWS + longer))["accuracy_vs_epochs"].axes
    assert lines(axes)[:4] == [[[8, 52], [16, 62]], [[8, 53.5]], [[32, 60]], [[8, 51], [8, 56]]]
    assert {tuple(point) for point in axes.collections[0].get_paths()[0].vertices} == {
        (8, 50),
        (8, 54),
        (16, 60),
        (16, 64),
    }


def test_each_hardware_and_number_of_workers_has_its_own_panel_of_seconds(tmp_path, drawn):
    changes = [{}, {"hardware": "H100"}, {"workers": 4}, {"workers": "1; 4"}]
    rows = [row("single", seed, 50 + seed, train_seconds=10 + seed) | each for seed, each in enumerate(changes)]
    panels = drawn(write(tmp_path, rows))["accuracy_vs_seconds"].axes
    assert [lines(axes)[0] for axes in panels] == [[[10, 50]], [[11, 51]], [[12, 52]]]


def test_members_reliability_and_disagreement(tmp_path, drawn):
    rows = [ROWS[0], *seeds("snapshot", [60, 62], **ENSEMBLE, disagreement=0.25, member_accuracy=55)]
    curves = [each | {"members": n, "accuracy": 50 + n + each["seed"]} for each in rows[1:] for n in (0, 1, 4)]
    confidence = np.repeat([0.55, 0.95, 0.75], [20, 20, 5])
    predictions = [predicted(each, np.arange(45) % 20 < 10 + 4 * each["seed"], confidence) for each in rows[1:]]
    figures = drawn(write(tmp_path, rows, curves, predictions=predictions))
    assert lines(figures["accuracy_vs_members"].axes[0]) == [[[1, 51.5], [4, 54.5]], [[0, 50], [1, 50]]]
    assert lines(figures["reliability"].axes[0])[0] == [[0.55, 0.6], [0.95, 0.6]]
    assert figures["disagreement"].axes[0].collections[0].get_segments()[0].tolist() == [[25, 55], [25, 61]]


def test_differences_are_drawn_with_the_tables_intervals(tmp_path, drawn):
    (axes, _) = drawn(write(tmp_path))["differences"].axes
    assert axes.collections[1].get_segments()[0][:, 0] == pytest.approx([-4.85, 7.85], abs=0.01)
    assert [each.get_text() for each in axes.get_yticklabels()] == ["snapshot"]


def test_a_large_sweep_is_a_range_beside_the_others_and_has_its_own_figure(tmp_path, drawn):
    rows = [row(f"s[lr={10**-n},masks={m}]", 0, 50 + n + 10 * (m == "b")) for n in range(9) for m in "ab"]
    figures = drawn(write(tmp_path, rows))
    assert lines(figures["accuracy_vs_epochs"].axes[0]) == [[[8, 59]], [[8, 50], [8, 68]]]
    by_rate, by_masks = figures["sweeps"].axes
    assert (lines(by_rate)[1][-3:], by_rate.get_xscale()) == ([[0.01, 62], [0.1, 61], [1, 60]], "log")
    assert ([each.get_text() for each in by_masks.get_xticklabels()], len(by_masks.lines)) == (["a", "b"], 9)


def test_usual_methods_keep_their_colour_in_any_company_and_no_two_labels_look_alike(tmp_path):
    usual = ["single", "independent", "snapshot", "prune_tune", "unpruned", "sgd", "momentum", "adam"]
    few, many = (
        styles(read(tmp_path, [row(label, 0, 50) for label in labels]).summary).of
        for labels in (usual, [*LABELS, *usual[::-1]])
    )
    assert [few[label].color for label in usual] == [many[label].color for label in usual]
    assert len({style.color for style in few.values()}) == len(usual)
    assert len({style[:3] for style in many.values()}) == len(many)
    swept = read(tmp_path, [row(f"mine[optimizer={name}]", 0, 50, optimizer=name) for name in usual[5:]]).summary
    assert [style.color for style in styles(swept).of.values()] == [few[name].color for name in usual[5:]]


@pytest.mark.parametrize("labels", [LABELS[:9], [f"a_long_name_{'x' * 40}[of=a_sweep,point={n}]" for n in range(2)]])
def test_every_figure_is_legible_in_a_column_with_one_colour_for_each_label(tmp_path, drawn, labels):
    figures, colours = drawn(write_everything(tmp_path, labels)), {}
    assert len({name.partition("-")[0] for name in figures}) == 12
    for name, figure in figures.items():
        figure.draw_without_rendering()
        texts = [each for each in figure.findobj(Text) if each.get_text()]
        parts = [*figure.axes, *figure.legends, *(each for each in figure.texts if each.get_text())]
        boxes = [each.get_tightbbox() for each in parts]
        assert (figure.get_figwidth(), figure.get_figheight() < 9) == (3.25, True)
        assert min(each.get_fontsize() for each in texts) >= 7
        assert all(figure.bbox.padded(1).containsx(x) for box in boxes for x in box.intervalx), name
        assert all(figure.bbox.padded(1).containsy(y) for box in boxes for y in box.intervaly), name
        assert not [(name, a, b) for a, b in itertools.combinations(boxes, 2) if a.padded(-1).overlaps(b.padded(-1))]
        for text, handle in zip(figure.legends[0].get_texts(), figure.legends[0].legend_handles, strict=True):
            colours.setdefault(text.get_text().replace("\n", ""), set()).add(to_hex(handle.get_color()))
    assert set(labels) < set(colours)
    assert all(len(each) == 1 for each in colours.values())


def test_a_character_that_the_font_lacks_is_drawn_as_its_number(tmp_path, drawn):
    (legend,) = drawn(write(tmp_path, [row("é 中", 0, 50)]))["accuracy_vs_epochs"].legends
    assert legend.get_texts()[0].get_text() == "é [U+4E2D]"


def test_figures_are_drawn_again_only_when_the_results_change_and_none_goes_stale(tmp_path):
    folder, figures = write(tmp_path / "suite", ROWS[:4]), tmp_path / "report" / "figures"
    render([folder], figures.parent)
    (figures / "mine.png").touch()
    (figures / "differences.pdf").unlink()
    before = (figures / "accuracy_vs_epochs.png").stat().st_mtime_ns
    render([folder], figures.parent)
    assert (figures / "accuracy_vs_epochs.png").stat().st_mtime_ns == before
    assert (figures / "differences.pdf").exists()
    render([folder], figures.parent, only=["method=single"])
    assert (figures / "accuracy_vs_epochs.png").stat().st_mtime_ns > before
    assert ((figures / "mine.png").exists(), (figures / "differences.png").exists()) == (True, False)


def test_after_the_time_limit_the_tables_are_written_and_the_figures_wait(tmp_path, capsys):
    render([write(tmp_path)], tmp_path / "report", deadline=0)
    assert LATE in capsys.readouterr().out
    assert LATE in (tmp_path / "report/report.html").read_text(encoding="utf-8")
    assert (tmp_path / "report/tables/methods.tex").exists()
    assert not list(tmp_path.glob("report/figures/*.p*"))

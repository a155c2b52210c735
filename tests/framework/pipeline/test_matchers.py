"""How a method gets its matcher, and what passes from that to the other stages."""

import json

import attrs
import numpy as np
import pytest
from structlog.testing import capture_logs

from nextview import UNKNOWN, Match, MethodChoice, NextviewError, Plugin, PluginError, Recogniser, Region, setting
from nextview.cli import main
from nextview.config import RigFile
from support.cans import write_config
from support.scripted import Scripted, registry, steps


@attrs.frozen
class Settings:
    favourite: int = setting(0, doc="The entry that matches best.")


@attrs.frozen(eq=False)
class Detailed(Match):
    pass


def matcher(name="fixed", gives=Match, found=None, asked=None):
    class Fixed:
        def __init__(self, settings, context):
            self.gives, self.best = gives, settings.favourite

        def match(self, sighting, state):
            if asked is not None:
                asked.append(sighting)
            return iter([gives(1 - self.best, 1), gives(self.best, 2)] if found is None else found)

    return Plugin("matcher", name, Fixed, Settings)


def believing(needs=Match, *otherwise, **changes):
    """A likelihood that is sure of the best match."""

    class Believing(Scripted):
        def __init__(self, settings, context):
            super().__init__(settings, context)
            self.matches = context.matches(needs, *otherwise, **changes)

        def score(self, sighting, track, state):
            return 20.0 * (self.table.objects == self.matches.of(sighting, state)[0].entry)

    return Believing


@pytest.fixture
def answer(two_cans):
    def run(likelihood, *plugins, changes=(), matcher="fixed"):
        offered = registry(likelihood, *plugins, matcher=matcher)
        [decision] = steps(Recogniser(two_cans, MethodChoice.parse("scripted", changes), registry=offered))[
            -1
        ].decisions
        return decision.object or decision.outcome

    return run


def test_a_likelihood_brings_its_matcher_whose_matches_come_best_first(answer):
    assert answer(believing(), matcher()) == "beans"


def test_a_user_can_set_the_matchers_settings_or_name_another(answer):
    assert answer(believing(), matcher(), changes=["matcher.favourite=1"]) == "peas"
    assert (
        answer(believing(), matcher(), matcher("other", found=[Match(1, 0)]), changes=["matcher.name=other"]) == "peas"
    )


def test_a_matcher_that_nothing_asks_is_not_ignored_in_silence(answer):
    with capture_logs() as logs:
        answer(Scripted, matcher(), matcher=None, changes=["matcher.name=fixed"])
        answer(believing(), matcher(), matcher=None, changes=["matcher.name=fixed"])
    assert ["has no effect" in each["event"] for each in logs] == [True]


def test_a_config_has_a_table_for_the_matcher(tmp_path):
    keys = {"library": "library", "method": "binary-b", "camera": {"driver": "sim"}}
    file = RigFile.load(write_config(tmp_path / "rig.toml", **keys, matcher={"match_distance": 0.3}))
    assert file.choice.resolve(file.registry)[1]["matcher"][1].match_distance == 0.3
    with pytest.raises(NextviewError, match=r"did you mean 'matcher\.match_distance'"):
        RigFile.load(write_config(tmp_path / "rig.toml", **keys, matcher={"match_distanse": 0.3}))


def test_a_method_lists_the_matcher_that_its_likelihood_brings(capsys):
    main(["plugins", "binary-b", "--json"])
    assert json.loads(capsys.readouterr().out)[0]["parts"]["matcher"] == {"name": "hough"}


def test_a_plugin_may_change_the_matchers_settings_for_itself(answer):
    assert answer(believing(favourite=1), matcher()) == "peas"
    assert answer(believing(favourite=None), matcher(), changes=["matcher.favourite=1"]) == "peas"


@pytest.mark.parametrize(("gives", "expected"), [(Match, "peas"), (Detailed, "beans")])
def test_a_plugin_gets_a_matcher_of_its_own_only_if_the_methods_will_not_do(answer, gives, expected):
    own = matcher("own", Detailed, [Detailed(1, 0)])
    assert answer(believing(Detailed, "own"), matcher(gives=gives), own) == expected


def test_two_stages_share_one_call_for_each_sighting(answer):
    class Twice(believing()):
        def score(self, sighting, track, state):
            self.context.matches(Match).of(sighting, state)
            return super().score(sighting, track, state)

    answer(Twice, matcher(asked=(asked := [])))
    assert len(asked) == 1


def test_a_region_that_has_its_share_of_the_matches_is_not_matched_again(answer):
    class Sharing:
        def __init__(self, settings, context):
            pass

        def locate(self, frame, viewpoint, state):
            return [Region(0, matches=(Match(1, 0),))]

    plugins = matcher(asked=(asked := [])), Plugin("tracker", "sharing", Sharing)
    assert answer(believing(), *plugins, changes=["tracker.name=sharing"]) == "peas"
    assert not asked


@pytest.mark.parametrize(("needs", "expected"), [(Match, "peas"), (Detailed, "unknown")])
def test_matches_of_clutter_reach_only_a_plugin_that_knows_their_class(answer, needs, expected):
    assert answer(believing(needs), matcher(gives=Detailed, found=[Detailed(UNKNOWN, 2), Detailed(1, 1)])) == expected


@pytest.mark.parametrize(
    ("found", "complaint"),
    [
        ("beans", "returned str, not Match"),
        (Match(2, 0), "entry 2, which the library does not have"),
        (Match(UNKNOWN, 0), "entry -1"),
        (Match(0.0, 0), "not as a whole number"),
        (Match(0, np.nan), "NaN or infinity in a match's score"),
        (Match(0, 0, np.inf), "NaN or infinity in shows_deg"),
        (Match(0, 0, box=(0.5, 0.5, 0.2, 0.2)), "a box with no area"),
        (Match(0, 0, box=(40, 30, 200, 180)), "a box in pixels"),
        (Match(0, 0, world_from_object=np.eye(3)), r"world_from_object of shape \(3, 3\)"),
        (Match(0, 0, parts=np.zeros((3, 2)), agreement=np.ones(2)), "agreement of shape"),
    ],
)
def test_a_bad_match_ends_the_run_with_the_matchers_name(answer, found, complaint):
    with pytest.raises(PluginError, match=f"matcher 'fixed' .*{complaint}"):
        answer(believing(), matcher(found=[found]))


def test_a_matcher_that_does_not_fit_stops_the_method_from_starting(answer):
    with pytest.raises(PluginError, match=r"cannot start: matcher 'fixed' .* gives Match, but Detailed is needed"):
        answer(believing(Detailed), matcher())
    with pytest.raises(PluginError, match="is not a Matcher"):
        answer(believing(), matcher(gives=dict))
    with pytest.raises(PluginError, match=r"has no matcher; choose one with matcher\.name"):
        answer(believing(), matcher=None)

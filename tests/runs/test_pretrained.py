"""The shipped policy: played, attached and fine-tuned."""

import pytest
import torch

from tests.runs.jobs import train, weights
from tests.scenarios.towns import configure, crossroads, flows
from tlcrl.composition import compose
from tlcrl.config.settings import flatten
from tlcrl.runs.evaluation import play
from tlcrl.runs.policy import Policy
from tlcrl.runs.provenance import SHIPPED
from tlcrl.runs.trial import Trial
from tlcrl.traffic.host import import_libsumo

TUNING = (
    "agent=movement_dqn",
    "source=pretrained",
    "eval.every=0",
    "agent.learning_starts=5",
    "agent.train_every=2",
    "agent.batch_size=8",
)


@pytest.fixture(scope="module")
def junction(tmp_path_factory):
    net = crossroads(tmp_path_factory.mktemp("junction"), lanes=2)
    return configure(net, flows(net, period=35), options='<end value="200"/>')


def delay(*keys, run=None):
    return play(Trial(keys, run), [2]).episodes[2]["delay"]


def test_it_beats_the_plan_and_the_rules_at_a_junction_that_it_has_never_seen(junction):
    delays = {name: delay(f"agent={name}", f"env.sumocfg={junction}") for name in ("pretrained", "plan", "actuated")}
    assert delays["pretrained"] < min(0.7 * delays["plan"], delays["actuated"])


def test_it_is_small_and_comes_from_the_pretraining_study():
    assert SHIPPED.stat().st_size < 2e6
    shipped, study = Policy.load("pretrained").config, compose("experiment=pretrain").config
    groups = ("agent", "abstraction", "network", "reward", "exploration", "env", "steps", "seed")
    shipped, study = (flatten({group: config[group] for group in groups}) for config in (shipped, study))
    differing = {key for key, value in shipped.items() if study.get(key) != value}
    assert differing <= {"env.eval_decision_interval", "env.priority", "env.interlock"}, (
        "train it again, or change the study back"
    )


def test_attached_to_a_loop_of_the_users_it_plays_as_in_an_evaluation(junction):
    api, lost = import_libsumo(), {}
    api.start(["sumo", "-c", str(junction), "--seed", "2", "--no-warnings"])
    try:
        signals = Policy.load("pretrained").attach(api)
        for _ in range(200):
            api.simulationStep()
            signals.step()
            lost |= {
                name: api.vehicle.getTimeLoss(name) + api.vehicle.getDepartDelay(name)
                for name in api.vehicle.getIDList()
            }
    finally:
        api.close()
    assert sum(lost.values()) / len(lost) == pytest.approx(
        delay("agent=pretrained", f"env.sumocfg={junction}"), rel=0.03
    )


def test_fine_tuning_goes_on_from_its_weights(junction, tmp_path):
    run = train(tmp_path, *TUNING, f"env.sumocfg={junction}", "steps=30", "agent.trial_episodes=0")
    shipped = Policy.load("pretrained").content["weights"]
    assert any(not torch.equal(weight, shipped[name]) for name, weight in weights(run).items())
    torch.testing.assert_close(weights(run), shipped, rtol=0, atol=0.02)
    assert run.config()["source"] == "pretrained"


def test_fine_tuning_that_does_harm_keeps_the_policy_that_it_began_with(junction, tmp_path):
    run = train(tmp_path, *TUNING, f"env.sumocfg={junction}", "steps=60", "agent.lr=0.5", "agent.trial_episodes=1")
    assert run.status()["kept_source"]
    assert delay(run=run.path) == delay("agent=pretrained", f"env.sumocfg={junction}")

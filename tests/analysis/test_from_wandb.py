from tests.tracking.conftest import server  # noqa: F401
from tests.tracking.folders import new_run, row, write
from tlcrl.commands import figures, sync


def test_figures_from_wandb_have_the_same_numbers_as_from_the_folders(server, sweep, tmp_path):  # noqa: F811
    local, remote = tmp_path / "local", tmp_path / "remote"
    for seed in (0, 1):
        write(new_run(local, seed=seed), [row(episode, "eval", delay=episode / 3 + seed) for episode in range(4)])
    assert sync.main([f"out={local}", "project=lab/city"]) == 0
    figures.main([f"out={local}"])
    figures.main([f"out={remote}", "wandb=lab/city"])

    def numbers(folder):
        return {file.name: file.read_bytes() for file in folder.glob("figures/*.csv")}

    assert any(name.startswith("delay-") for name in numbers(remote))
    assert numbers(remote) == numbers(local)

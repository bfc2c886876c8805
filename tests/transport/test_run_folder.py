import os

from labslurm.transport import run_folder


def test_only_the_folder_of_a_dead_run_is_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(run_folder, "PARENT", tmp_path)
    (dead, dead_lock), (alive, alive_lock) = run_folder.new_run_folder(), run_folder.new_run_folder()
    os.close(dead_lock)
    for folder in (dead, alive):
        os.utime(folder, (0, 0))
    new, new_lock = run_folder.new_run_folder()
    assert set(tmp_path.iterdir()) == {alive, new}
    os.close(alive_lock)
    os.close(new_lock)

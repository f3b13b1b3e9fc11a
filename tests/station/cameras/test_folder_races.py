"""Orders of events that a busy PC can give a watched folder, played one step at a time without threads."""

import pytest
from station.station_kit import BAD_FILE, GOOD_FILE

from partsight.station.cameras.folder import watched
from partsight.station.cameras.folder.events import Change
from partsight.station.cameras.folder.settings import FolderSettings
from partsight.station.history import migrations
from partsight.station.history.database import Database
from partsight.station.history.files import SeenFiles


class Bench:
    """A watched folder whose clock and events the test gives."""

    def __init__(self, path, database, skips_waiting):
        self.path, self.now, self.parts, self.seen = path, 1000.0, [], SeenFiles(database)
        cameras = {"main": FolderSettings(path=path)}
        self.folder = watched.WatchedFolder(cameras, self.seen, deadline=1, skips_waiting=skips_waiting)

    def perf_counter(self):
        return self.now

    def append(self, data, *events, name="a.png"):
        with (self.path / name).open("ab") as file:
            file.write(data)
        self.tell(*events, name=name)

    def tell(self, *events, name="a.png"):
        for kind in events:
            self.folder.changes.put(Change(kind, name, self.now, self.now))

    def run(self, *pauses):
        for pause in pauses:
            self.now += pause
            self.tell("closed", name="nothing.txt")  # so that `update` need not wait
            self.folder.update()
            while arrival := self.folder.take(stalled_too=True):
                self.parts.append(arrival)

    def give_up(self):
        """Let a truncated file miss its deadline, and record its result as the station does."""
        self.append(GOOD_FILE[:2000], "created", "written", "closed")
        self.run(0, 0.6)
        self.seen.store(self.parts[-1].as_seen)


@pytest.fixture
def skips_waiting():
    return True


@pytest.fixture
def bench(tmp_path, monkeypatch, skips_waiting):
    (tmp_path / "in").mkdir()
    database = Database(tmp_path / "station.sqlite", migrations.HISTORY)
    bench = Bench(tmp_path / "in", database, skips_waiting)
    monkeypatch.setattr(watched, "time", bench)
    monkeypatch.setattr(watched, "_TELLS_OF_CLOSING", True)
    yield bench
    database.close()


TO_THE_END = (0, 0.02, 0.3, 0.02, 6, 0.02, 0.02)


def test_a_late_files_own_result_does_not_make_it_a_copy_of_itself(bench):
    bench.give_up()
    bench.run(*TO_THE_END)
    bench.append(GOOD_FILE[2000:], "written", "closed")
    bench.run(*TO_THE_END)
    assert len(bench.parts) == 1


def test_a_late_files_own_result_does_not_make_its_rest_the_next_part(bench):
    bench.append(BAD_FILE, "created", "written", "closed", name="before.png")
    bench.run(*TO_THE_END)
    bench.give_up()
    bench.append(GOOD_FILE[2000:], "written", "closed")  # in the instant of a read
    bench.run(*TO_THE_END)
    assert len(bench.parts) == 2


def test_the_rest_of_a_file_gets_no_number_because_the_station_was_slow_to_look(bench):
    bench.give_up()
    bench.run(*TO_THE_END)
    bench.append(GOOD_FILE[2000:], "written")
    bench.run(0.6, *TO_THE_END)
    assert len(bench.parts) == 1


@pytest.mark.parametrize("was_given_up", [False, True])
def test_events_that_come_after_their_bytes_were_read_make_no_part(bench, was_given_up):
    if was_given_up:
        bench.give_up()
        bench.run(*TO_THE_END)
    bench.append(GOOD_FILE[2000 * was_given_up :], "written", "closed")
    bench.run(*TO_THE_END)
    bench.tell("written", "closed")
    bench.run(*TO_THE_END)
    assert len(bench.parts) == 1


@pytest.mark.parametrize("heard_as", ["moved", "found"])
@pytest.mark.parametrize("is_recorded_first", [False, True])
def test_a_file_from_before_the_start_is_no_live_part_when_it_is_tidied_away(
    bench, heard_as, is_recorded_first
):
    """With a PLC it would be taken for the image of the part that has just been triggered."""
    bench.append(GOOD_FILE)
    [watcher] = bench.folder.watchers
    watcher.scan()
    watcher.close()
    bench.run(0)
    (bench.path / "done").mkdir()
    (bench.path / "a.png").rename(bench.path / "done/a.png")
    recorded = [bench.folder.take_skipped()] if is_recorded_first else []
    bench.folder.changes.put(Change(heard_as, "done/a.png", bench.now, bench.now, "a.png"))
    bench.append(BAD_FILE, "created", "written", "closed", name="b.png")
    bench.run(*TO_THE_END)
    recorded += [bench.folder.take_skipped(), bench.folder.take_skipped()]
    assert [part.name for part in bench.parts] == ["b.png"]
    assert [old.name for old in recorded if old] == ["a.png" if is_recorded_first else "done/a.png"]


@pytest.mark.parametrize("skips_waiting", [False, True])
def test_a_moved_file_is_not_forgotten_while_it_waits_under_its_new_name(bench):
    """A clean-up ran while the station was stopped, and the scans miss the old names."""
    for name, data in {"a.png": GOOD_FILE, "deleted.png": BAD_FILE}.items():
        bench.append(data, "created", "written", "closed", name=name)
    bench.run(*TO_THE_END)
    (bench.path / "done").mkdir()
    (bench.path / "a.png").rename(bench.path / "done/a.png")
    (bench.path / "deleted.png").unlink()
    [watcher] = bench.folder.watchers
    watcher.scan()
    watcher.close()
    for _ in range(2):
        bench.tell("gone", name="a.png")
        bench.tell("gone", name="deleted.png")
        bench.run(*TO_THE_END)
        assert not bench.folder.take_skipped()
    assert [part.name for part in bench.parts] == ["a.png", "deleted.png"]
    assert [name for name in ("a.png", "done/a.png", "deleted.png") if bench.seen.get(name)] == ["done/a.png"]

"""Arming the fault points of workers that were started with the folder's variable."""

from tests.support.programs import wait_until


class Faults:
    def __init__(self, folder):
        self.folder = folder

    def arm(self, point, action="SIGKILL", times=1):
        for number in range(1, times + 1):
            (self.folder / "arming").write_text(action)
            (self.folder / "arming").rename(self.folder / f"{point}.{number}")

    def wait_for(self, point):
        """Gives the id of the process that has reached it."""
        [used, *_] = wait_until(lambda: list(self.folder.glob(f"reached.*.{point}.*")), f"the point {point}")
        return int(used.name.split(".")[1])

    def wake(self, point):
        """Ends a PAUSE."""
        for used in self.folder.glob(f"reached.*.{point}.*"):
            used.unlink()

    def reset(self):
        """Gives the points that were armed and never reached."""
        unused = [file.name for file in self.folder.iterdir() if not file.name.startswith("reached.")]
        for file in self.folder.iterdir():
            file.unlink()
        return unused

import re
import shlex
import subprocess
import time

from support import BUILD, PATIENCE, Case

AN_HOUR = 3_600_000


class Tour(Case):
    program = "demo"

    def test_without_a_terminal_it_shows_every_outcome_and_exits(self):
        output, _ = self.use()
        self.assertNotIn("\033", output)
        events = re.findall(r"^ *(\w+ \d+) +(.+)$", output, re.MULTILINE)
        self.assertEqual(
            dict(events),
            {
                **dict.fromkeys(["async 1", "sync 2", "async 3", "sync 4"], "succeeded"),
                **dict.fromkeys(["compound 5", "sync 6", "async 7", "sync 8"], "succeeded"),
                "compound 9": "CHILD_FAILED",
                "sync 10": "No space left on device",
                "async 11": "succeeded",
                "sync 12": "DEPENDENCY_FAILED",
                **dict.fromkeys(["compound 13", "sync 14", "async 15", "sync 16"], "CANCELLED"),
            },
        )
        self.assertIn(("sync 8", "running"), events)
        self.assertNotIn(("sync 12", "running"), events)

    def test_a_bad_argument_gets_the_usage(self):
        for argument in ("--help", "0", "2s"):
            self.assertIn("usage: demo", self.use(argument, status=2)[1])


class Keys(Case):
    """Runs the demo in a tmux server of its own. It starts with sync 1, async 2 and compound 3."""

    def tmux(self, *arguments):
        command = ["tmux", "-f", "/dev/null", "-S", "tmux.socket", *arguments]
        return subprocess.check_output(command, cwd=self.folder, text=True, timeout=PATIENCE)

    def open(self, duration_ms, height=30):
        script = f"""trap : INT; before=$(stty -g); {shlex.quote(str(BUILD / "demo"))} {duration_ms}
            status=$?; [ "$(stty -g)" = "$before" ] && echo "restored, exit $status"; cat"""
        self.tmux("new-session", "-d", "-x", "80", "-y", str(height), "sh", "-c", script)
        self.addCleanup(self.tmux, "kill-server")
        self.expect("serial queue, active")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def expect(self, *patterns):
        """Waits for a screen on which each pattern matches."""
        deadline = time.monotonic() + PATIENCE
        while True:
            screen = self.tmux("capture-pane", "-p")
            if all(re.search(pattern, screen, re.MULTILINE) for pattern in patterns):
                return screen
            self.assertLess(time.monotonic(), deadline, f"wanted {patterns} in\n{screen}")
            time.sleep(0.02)

    def test_each_kind_can_be_added_and_runs_to_its_end(self):
        self.open(50)
        self.press("s", "a", "c", "f")
        self.expect(
            "^sync 7 .*running +succeeded",
            "^async 8 .*running +succeeded",
            "^compound 9 .*running +succeeded",
            "^  sync 12 +waiting .*running +succeeded",
            "^compound 13 .*CHILD_FAILED",
            " 0 unfinished",
        )

    def test_the_width_switches_and_a_cancel_stops_everything(self):
        self.open(AN_HOUR)
        self.expect(r"^sync 1 .*running +\[", "^async 2 .*ready$", "^compound 3 .*ready$")
        self.press("w")
        self.expect("concurrent queue", "^async 2 .*running", "^  async 5 .*running")
        self.press("x")
        self.expect(*(f" {number} .*CANCELLED" for number in range(1, 7)), " 0 unfinished")
        self.press("w", "a", "s")
        self.expect("serial queue", "^async 7 .*running", "^sync 8 .*ready$")

    def test_nothing_starts_between_suspend_and_resume(self):
        self.open(50)
        self.expect("^compound 3 .*succeeded")
        self.press("Space", "s")
        self.expect("suspended, 1 unfinished", "^sync 7 .*ready$")
        self.press("x", "a")
        self.expect("^sync 7 .*ready +CANCELLED", "^async 8 .*ready$")
        self.press("Space")
        self.expect("active", "^async 8 .*succeeded")

    def test_more_rows_than_lines_keep_the_heading_and_give_way(self):
        self.open(AN_HOUR, height=12)
        self.press(*"s" * 10)
        self.expect("^oprun demo", "^sync 1 ", "and 10 more")
        self.press("x")
        self.assertNotIn("more", self.expect("^oprun demo", "^sync 16 .*CANCELLED"))

    def test_q_quits_with_work_running_and_restores_the_terminal(self):
        self.open(AN_HOUR)
        self.press("w", "q")
        self.assertNotIn("oprun demo", self.expect("restored, exit 0"))

    def test_so_does_ctrl_c_on_a_suspended_queue(self):
        self.open(AN_HOUR)
        self.press("Space")
        self.expect("suspended")
        self.press("C-c")
        self.expect("restored, exit 0")

"""The client of run_server.c, which runs tirx-run's commands on a GPU."""

import subprocess


class RunServer:
    def __init__(self, command):
        self.command = command
        self.process = None

    def run(self, folder, arguments):
        """As subprocess.run would give it. Anything that a sanitizer reports is a failure."""
        if not self.process:
            self.process = subprocess.Popen(
                self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
        output, errors = folder / "stdout", folder / "stderr"
        print(output, errors, *arguments, sep="\t", file=self.process.stdin, flush=True)
        report, status = "", 1
        for line in self.process.stdout:
            if line.startswith("status "):
                status = int(line.split()[1])
                break
            report += "" if "COMPUTE-SANITIZER" in line else line
        if status or report:
            report += self.stop()[1]
        texts = [file.read_text() if file.exists() else "" for file in (output, errors)]
        command = ["tirx-run", *map(str, arguments)]
        return subprocess.CompletedProcess(
            command, status or int(bool(report)), texts[0], texts[1] + report
        )

    def stop(self):
        """The exit status, and what was left to say."""
        process, self.process = self.process, None
        if not process:
            return 0, ""
        rest = process.communicate()[0]
        return process.returncode, rest

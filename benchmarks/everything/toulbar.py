"""toulbar2 as a contender."""

import os
import re
import subprocess


def mode(task, clock):
    command = [os.environ.get("TOULBAR2", "toulbar2"), task.arguments[0]]
    with clock():
        output = subprocess.check_output(command, cwd=task.folder, text=True)
    return -float(re.search(r"Optimum: .* energy: (\S+)", output)[1])

"""The manual's smallest client leaves nothing behind to approve. tests/api/test_manual.py has its other tests."""

import re
import signal
from pathlib import Path

from support.relay import lose_answer

PAGE = Path(__file__).parents[2] / "docs/any-language.md"
[EXAMPLE] = re.findall(r"^```js\n(.*?)^```$", PAGE.read_text(), re.DOTALL | re.MULTILINE)
COMMAND = ["node", "--input-type=module", "--eval", EXAMPLE]


def test_ctrl_c_cancels_the_request(machine, agent):
    job = machine.spawn(*COMMAND)
    job.asks(agent)
    job.process.send_signal(signal.SIGINT)
    assert (job.result().code, job.out, agent.states()) == (1, "", ["cancelled"])


def test_a_lost_answer_cancels_the_request(machine, agent, relay):
    relay.faults["requests/create"].append(lose_answer)
    job = machine.spawn(*COMMAND, TWOKEY_URL=relay.url)
    assert (job.result().code, job.out, agent.states()) == (1, "", ["cancelled"])

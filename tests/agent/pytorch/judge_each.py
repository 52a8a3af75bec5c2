"""Runs the CPU judge on each job of a JSON list. Each gets a fork, so that PyTorch is imported only once."""

import json
import os
import sys

os.environ["TRITON_INTERPRET"] = "1"

import torch

from kbagent.backends.torch.device.judge import Judge
from kbagent.backends.torch.device.no_gpu import interpret
from kbagent.backends.torch.job import Job
from kbtool.errors import KbError

torch.set_num_threads(1)
judges = {}
for data in json.load(sys.stdin):
    job = Job.model_validate_json(data)
    key = (job.folder, job.spec.model_dump_json())
    judge = judges[key] = judges.get(key) or Judge(job, "cpu")
    judge.job = job
    if not os.fork():
        try:
            print(judge.judged(lambda: interpret(judge, job.candidates[0])).model_dump_json(), flush=True)  # noqa: B023
        except KbError as error:
            print(json.dumps({"status": "rejected", "message": f"task fault: {error}"}), flush=True)
        os._exit(0)
    os.wait()

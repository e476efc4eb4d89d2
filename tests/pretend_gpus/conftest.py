from functools import cache

import pytest

from tests.pretend_gpus import machines
from tests.pretend_gpus.jobs import write_inputs
from tests.pretend_gpus.shell import Shell
from tests.pretend_gpus.zoo import write_zoo


@pytest.fixture(scope="session")
def zoo(tmp_path_factory):
    return write_zoo(tmp_path_factory.mktemp("zoo"))


@pytest.fixture(scope="session")
def run_job(zoo, tmp_path_factory):
    """Runs a job on a machine, in a new folder or in the one given. Gives the job's shell."""
    inputs = tmp_path_factory.mktemp("inputs")

    def run(job, machine, folder=None):
        return Shell(zoo, inputs, folder or tmp_path_factory.mktemp("job")).run(job, machine)

    assert run(write_inputs, machines.cpu, inputs).error is None
    return run


@pytest.fixture(scope="session")
def on_the_cpu(run_job):
    """Gives the shell of a job that has run on the CPU. Each job runs there once."""
    return cache(lambda job: run_job(job, machines.cpu))

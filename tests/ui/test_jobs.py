import threading
import time

import pytest

from dflash2 import UserError
from tracing.ui.jobs import Job, JobQueue


def test_jobs_run_in_order_and_those_that_are_left_free_their_place():
    queue = JobQueue()
    gate = threading.Event()
    order = []
    first = Job(lambda job: gate.wait())
    jobs = [Job(lambda job, n=n: order.append(n), patience=1000) for n in range(4)]
    failing = Job(lambda job: 1 / 0)
    for job in (first, *jobs[:3], failing, jobs[3]):
        queue.submit(job)
    while queue.place(first):
        time.sleep(0.01)
    assert [queue.place(job) for job in jobs] == [1, 2, 3, 5]
    queue.cancel(jobs[0])
    jobs[1].seen -= 2000
    assert (jobs[0].done, queue.place(jobs[2])) == (True, 1)
    gate.set()
    while not jobs[3].done:
        time.sleep(0.01)
    assert (order, failing.failed) == ([2, 3], True)


def test_a_closed_queue_stops_every_job_and_takes_none_until_it_opens():
    queue = JobQueue()
    begun = threading.Event()

    def until_stopped(job):
        begun.set()
        while True:
            job.progress("Working", None)

    running = Job(until_stopped)
    waiting = Job(lambda job: "It ran.")
    later = Job(lambda job: "It ran.")
    queue.submit(running)
    queue.submit(waiting)
    begun.wait()
    with queue.closed() as stopped:
        with pytest.raises(UserError, match="is ending"):
            queue.submit(later)
        stopped.ended.result(60)
    queue.submit(later)
    later.ended.result(60)
    assert [job.text for job in (running, waiting, later)] == ["Stopped.", "Stopped.", "It ran."]

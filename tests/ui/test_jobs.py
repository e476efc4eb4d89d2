import threading
import time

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

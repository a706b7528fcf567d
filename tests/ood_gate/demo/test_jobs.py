import threading
from contextlib import ExitStack

from ood_gate.demo.jobs import MAX_SAMPLE_JOBS, Job, JobResult, report_stage, reserve_sample_job
from ood_gate.demo.sources import PastedSource
from ood_gate.demo.tabs.metric import run_metric
from ood_gate.utils.progress import track_progress

TIMEOUT_SECONDS = 60


def test_job_reports_progress_until_cancelled():
    paused, resumed = threading.Event(), threading.Event()

    def run_stages():
        report_stage("Reading")
        with track_progress(10, "Encoding") as stage:
            stage.update(3)
            paused.set()
            resumed.wait(TIMEOUT_SECONDS)
            stage.update(7)
        return JobResult("Finished")

    job = Job(run_stages)
    assert paused.wait(TIMEOUT_SECONDS)
    stages = job.stages
    job.cancel()
    resumed.set()
    assert stages == {"Encoding": (3, 10)}
    assert "Stopped" in job.wait().html


def test_sample_job_is_refused_until_slot_is_free():
    def run_sample_job():
        empty_source = PastedSource("", "the texts")
        return Job(lambda: run_metric("jsd", empty_source, empty_source)).wait().html

    with ExitStack() as slots:
        for _ in range(MAX_SAMPLE_JOBS):
            slots.enter_context(reserve_sample_job())
        assert "Try again" in run_sample_job()
    assert "is empty" in run_sample_job()

"""The doctor: names faults, with evidence and advice. docs/diagnosing.md lists the codes.

`doctor` is the whole job. It runs `examine`, whose `checks/` need no model, and if asked the
`probe` in `probing/`. `check_trace` and `check_set` hold an output against plain decoding.
"""

from tracing.features.doctor.checks.across import between_engines
from tracing.features.doctor.checks.served import against_the_server
from tracing.features.doctor.consultation import doctor
from tracing.features.doctor.examination import Diagnosis, examine
from tracing.features.doctor.finding import Finding
from tracing.features.doctor.findings_report import doctor_report, verdicts_report
from tracing.features.doctor.lossless import Check, check_set, check_trace
from tracing.features.doctor.probing.probe_traces import probe

__all__ = [
    "Check",
    "Diagnosis",
    "Finding",
    "against_the_server",
    "between_engines",
    "check_set",
    "check_trace",
    "doctor",
    "doctor_report",
    "examine",
    "probe",
    "verdicts_report",
]

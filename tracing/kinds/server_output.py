"""Telling what a server printed from a text of prompts, which may quote such lines.

Any text reads as one prompt a line, so no reader can tell. What decides is how most lines begin:
a program begins them with a time, a level or a name of its own, and a person with words.
"""

import re

_LONGEST_LINE = 400  # characters; the rest of a line is not searched
_COLOUR = re.compile(r"(?:\x1b|#033)\[[\d;]*m")
_LEVEL = r"(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|CRITICAL|FATAL)"
_TIME = r"\d\d:\d\d:\d\d"
_NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
# What Docker, Kubernetes, Ray, a batch system or grep puts before a line.
_WRAPPER = r"(?:[\w.-]+ +\| |\[[^\]]*\]:? ?|\([^)]*\) |\d+[:-] ?|[\w/-]*\.[\w.-]+:)"
_LOG_BEGINNINGS = (
    rf"\[?\d{{4}}[-/]\d\d[-/]\d\d(?:[T ]| - ){_TIME}",
    rf"[A-Z][a-z]{{2}} [ \d]\d {_TIME} ",  # syslog
    rf"(?:\d\d-\d\d )?{_TIME}[.,\d]* +(?:\[|{_LEVEL})",
    r"(?:time|ts)=\S+ level=|\[[IWE]\] ",  # Ollama, TensorRT-LLM
    rf"{_LEVEL}(?::|\s+\[?\d|\s+\[)|\[{_LEVEL}\]",
    rf"\[?[IWEF]\d{{3,4}} {_TIME}",  # PyTorch
    r"\(\w+ pid=\d+|\[rank\d+\]|\[Gloo\]",
    r"\d+\.\d\d\.\d{3}\.\d{3} ",  # llama.cpp's time since its start
    r"(?:[IWED] )?(?:srv|slot|cmn) +[\w()]+: ",
    r"(?:[a-z0-9]+_\w+|main|build|load|init): ",  # the name of the function that printed
    r"Traceback \(most recent call last\)|\w+(?:Error|Exception): |\S+\.py:\d+: ",
    r"[^|]*\d+%(?: Completed )?\|",  # a progress bar
    rf'\{{(?:"log": ?"|.*"(?:level|levelname|severity)": ?"(?i:{_LEVEL})")',  # a line as JSON
    r"# (?:HELP|TYPE) [\w:]+ ",
    rf"[a-zA-Z]+[_:][\w:]+(?:\{{\w+=\"| {_NUMBER}(?: \d+)?$)",  # a sample of a metric
    rf"[A-Z][^:]*:  +{_NUMBER}$",  # a row of a benchmark's table
    r"[=-]{5,}[^=-]+[=-]{5,}$",
)
_LOG_LINE = re.compile(rf"{_WRAPPER}{{0,4}}(?:{'|'.join(_LOG_BEGINNINGS)})")
# A paste of counters may have lost all that stood before them. A sum to do can look the same.
_FIGURES = re.compile(rf"(?:[\w#%()./-]+[ ,:] *){{1,8}}?(?:= +|(?<=: ))\(? *{_NUMBER}(?:[ ,%]|$)")
_ASKING = re.compile(r"(?:explain|summari[sz]e|please|tell|what|why|how|is|can)\b", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]")


def is_mostly_log(text: str, has_counters: bool) -> bool:
    """Whether more lines of a text are a program's than may be a person's.

    In a text that has an engine's counters, a line of named figures is a program's too.
    """
    printed = 0
    written = 0
    after_printed = False
    for whole_line in _COLOUR.sub("", text).splitlines():
        line = whole_line[:_LONGEST_LINE].strip()
        asks = whole_line.rstrip().endswith(("?", "？")) or _ASKING.match(line)
        if not asks and (_LOG_LINE.match(line) or (has_counters and _FIGURES.match(line))):
            printed += 1
            after_printed = True
        elif after_printed and _goes_on(whole_line):
            continue
        elif line:
            written += 1
            after_printed = False
    return printed > written


def _goes_on(line: str) -> bool:
    """Whether a line may be more of the message before it, as in a traceback or a chat template."""
    return line.startswith((" ", "\t", "{", "<|")) or not _WORD.search(line)

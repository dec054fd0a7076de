"""A name suggests a field's role in a lifetime. The fit says how strongly, from 0 to 3."""

from etl.drafting.schemas import known
from etl.drafting.words import says, words_of

HINTED, NAMED, PLAIN = 1, 2, 3

# Each role has the words that hint at it, those that name it, and those that mean nothing else.
_WORDS = {
    "start": (
        r"creat|submit|queued|enqueue|arriv|issued",
        r"answer|connect|open|launch|log ?[io]n|from\b|dial|setup|pick ?up|enter|entry|admi[st]",
        r"\w*start|beg[iau]n",
    ),
    "end": (
        r"last|heard|seen|updat|modif|expir",
        r"complet|clos|resol[uv]|solved|hang|disconnect|until|log ?(out|off)|terminat|exit|to\b|drop ?off"
        r"|releas|return|discharg|delet",
        r"end|stop|finish|\w*(stop|[^s ]end)(time|date)",
    ),
    "duration": (
        r"length|\w*time\b|[mnu]s\b|latency|age\b",
        r"(bill|talk)?sec(ond)?s?$|(minutes|hours|days|nights)$|took|talk|session ?time|time taken",
        r"dur\b|\w*duration|elapsed|(run|exec\w*|wall)( ?clock)? ?(time|sec|min|ms)",
    ),
}
_ONLY_PLANNED = r"escalat|due\b|planned|schedul|estimat|expected|deadline|limit|request|parent|root|prev"
_NOT_THE_LENGTH = (
    r"cpu|gpu|wait|queue|limit|timeout|ring|hold|max|avg|average|mean|per\b|estimat|expected|req\b|requested"
    r"|delay|pause|idle|first|diff|uptime|content|\w*stamp|of day|zone"
)
_ADDED_ON_THE_WAY = r"ingest|index|sync|import|harvest|insert|loaded|processed|collected|exported"
_OPPOSITES = [
    *(("start", end) for end in ("end", "stop", "finish", "complet")),
    *(("beg", "end"), ("open", "clos"), ("from", "to"), ("from", "until"), ("pickup", "dropoff")),
    *(("login", "logout"), ("logon", "logoff"), ("connect", "disconnect"), ("entry", "exit")),
    ("join", "leave"),
    *(("gt", "lt"), ("first", "last"), ("in", "out"), ("checkin", "checkout"), ("arr", "dep")),
    # Which of these comes first depends on whether a thing is lent or lodged, and the times show that.
    *(("out", "in"), ("checkout", "checkin"), ("dep", "arr")),
]


def fit(name: str, role: str) -> int:
    """Return the fit, which is negative for a time whose name says the opposite."""
    if role == "duration":
        is_other = says(name, _NOT_THE_LENGTH) or max(fit(name, "start"), fit(name, "end")) == PLAIN
        return 0 if is_other else _strength(name, role)
    if is_bookkeeping(name):
        return -1
    other_role = "end" if role == "start" else "start"
    # In connection.end, the last part decides.
    for part in (name.rpartition(".")[2], name):
        own, other = _strength(part, role), _strength(part, other_role)
        if own != other:
            return -other if own < other else HINTED if says(name, _ONLY_PLANNED) else own
    return 0


def are_twins(start: str, end: str) -> bool:
    """Say whether two names differ only in a pair of opposite words, as time_in and time_out do."""
    first, second = words_of(start), words_of(end)
    differing = [pair for pair in zip(first, second, strict=False) if pair[0] != pair[1]]
    if len(first) != len(second) or len(differing) != 1:
        return False
    ((one, other),) = differing
    return any(one.startswith(opening) and other.startswith(closing) for opening, closing in _OPPOSITES)


def is_only_planned(name: str) -> bool:
    return says(name, _ONLY_PLANNED)


def is_bookkeeping(name: str) -> bool:
    """Say whether a time tells when the document was shipped, and not when anything happened."""
    return name in known().bookkeeping or says(name, _ADDED_ON_THE_WAY)


def sounds_like_a_time(name: str) -> bool:
    timely = [
        *_WORDS["start"],
        *_WORDS["end"],
        r"\w*(time|date)|ts\b|at\b|epoch|when|first|depart|check|[gl]te?\b",
    ]
    return says(name, "|".join(timely)) and not says(name, r"(id|port|bytes|count|number)$")


def _strength(name: str, role: str) -> int:
    return max((level for level, words in enumerate(_WORDS[role], HINTED) if says(name, words)), default=0)

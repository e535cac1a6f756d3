"""Taking names, dates and accession numbers out of a text, because a model repeats what it is trained on."""

import re
from functools import cache

from polypath.cohort.reports.people import DEGREE, NAME, TITLE
from polypath.cohort.reports.sections import UnclearError
from polypath.cohort.reports.vocabulary import BULLET, DIAGNOSIS, MEDICAL

_MONTH = (
    r"(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?:[0-2]?\d|3[01])(?i:st|nd|rd|th)?"
_YEAR = r"(?:19|20)\d\d"
_TIME = r"(?:,?(?: at| @|T)? ?\d\d?:\d\d(?::\d\d)?(?i: ?[ap]\.?m\b)?)?"
_LISTED = ("HPV", "type", "types", "CK", "exons", "levels", "stations", "blocks", "cores")  # as in "HPV 16/18/45"
_NOT_A_LIST = "".join(rf"(?<!(?i:{word})[ -])" for word in _LISTED)
_DATE = (
    rf"{_NOT_A_LIST}(?<![\d./])(?:{_YEAR}(?:[-/.]\d\d?){{2}}|{_DAY}[-/.]{_DAY}[-/.]{_YEAR}"
    rf"|{_DAY}/{_DAY}/\d\d|{_DAY}-{_DAY}-\d\d|{_DAY}\.{_DAY}\.\d\d|(?:0?[1-9]|1[0-2])/{_YEAR}"
    rf"|(?:{_DAY}(?: of |[ /-])?)?{_MONTH},?[ /-]?(?:{_DAY},? |of )?{_YEAR}|{_DAY}[ -]{_MONTH}-\d\d"
    rf"|(?!may|MAY)(?:{_MONTH} {_DAY}\b|{_DAY} (?!may|MAY){_MONTH}(?<!\.))"
    rf"|(?<=\b(?i:in) ){_YEAR}|(?<=\b(?i:from) ){_YEAR})(?![\d/%]|\.\d| ?[cmµu]m\b){_TIME}"
)
_ACCESSION = (
    r"(?!(?i:CD|CK|HPV|WHO|ICD)\W?\d)(?:[A-Za-z]{1,5}-?|[A-Z]{1,2} (?=\d\d[-/]\d{4}))\d{2,4}[-/_:][A-Z]{0,2}-?\d{3,}"
    r"|\d{2,4}[-:]?[A-Z]{1,3}[-:]?\d{4,}|\d\d-[A-Z]{1,3}-\d+|\d\d-\d{5,}|[A-Z]{1,4}-?\d{5,}|\d{6,}|[A-Z]{1,2}\d{4,}/\d\d"
    r"|[A-Z]{1,2}[./]?\d\d(?:\d\d)?[./]\d{4,}|(?<=\b(?i:no)\. )\d\d-\d{3,}"
    r"|\(?\d{3}\)?[- ]\d{3}-\d{4}|[\w.]{1,40}@\w+\.[\w.]*\w"
)
_LEAD_IN = (
    r"(?i:\b(?:(?:on|in|of|from|dated?|case|accession|mrn|dob|no\.|number|ref|reviewed|collected)\b[:# ]*){1,3}|#)?"
)
_DEBRIS = (
    (r"[(\[](?i:[\s,;:./&-]|\b(?:see|cf|and|also|prior|previous|outside|our|collected|received)\b)*[)\]]", ""),
    (r"(?i)(?:^|(?<=[.,;-])) ?\bsee(?: also)? ?(?=\.|$)", ""),
    (r"(?<=[(\[])[ ,;]+|[ ,;]+(?=[)\]])", ""),
    (r" +(?=[.,;:](?: |$))", ""),
    (r"[,;]+(?=[.,;])|(?<=\.)(?<!\.\.)\.(?!\.)", ""),
    (r" {2,}", " "),
)

_TOLD = (
    r"(?i:(?:discussed|communicated|conveyed|relayed|(?:tele)?phoned|faxed|e-?mailed)\b(?: \w+){0,3}? (?:with|to)"
    r"|called (?:in )?to|(?:reviewed|co-?reviewed|approved|released) by|(?:seen )?in consultation"
    r"|(?:intra|inter)departmental|consensus conference|notified|concurs?)\b"
    rf"|(?i:(?:reviewed|seen|shown|confirmed|interpreted|diagnosed|read|given) (?:by|with|to)|per) (?={TITLE})"
    rf"|(?i:(?:reviewed|verified|reported|interpreted|issued|rendered) (?:by|with|to)) (?={NAME})"
    rf"|(?i:seen|confirmed|diagnosed|read|completed) by (?=[A-Z](?:[a-z]|\. [A-Z]))(?={NAME})(?!Congo)"
)
_PERSON = re.compile(rf"\b(?:{_TOLD})|{TITLE}|(?:{NAME}),? {DEGREE}|(?:(?i:pathologist)|[Pp]atient),? {NAME}")
_PERSON_CLUE = re.compile(
    rf"(?i:ed\b|seen|shown|read|given|per|concur|consult|department|conference|ologist|patient)|{TITLE}|{DEGREE}"
)
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b(?i:dr|mr|ms))(?<!\b(?i:drs|mrs))(?<!\b(?i:prof))(?<!\.[a-zA-Z])(?<!\b(?i:no))\.\s+"
)
_BRACKETS = re.compile(r" ?[(\[][^()\[\]]*[)\]]")
_ABOUT_THE_CASE = re.compile(
    r"(?i)(?:\W|\b(?:th(?:e|is|ese)|above|case|results?|findings?|diagnos[ie]s|slides?|report|parts?|w(?:as|ere)|is"
    r"|are|ha(?:s|ve)|been|also|and|preliminary|final|critical|representative|selected|as|by|per|with|[a-z])\b)*+"
)
_CLERICAL = re.compile(
    r"(?i)\W*(?:(?:this|the|please|final|also) )*(?:case|report\w*|review\w*|compar\w+|correlat\w+|see|refer|cf"
    r"|accession\w*|date\w*|issued|collected|received|dob|mrn)\b"
)
_WEIGHTY = re.compile(rf"{DIAGNOSIS.pattern}|\b(?i:margins?|positive|negative)\b")


def anonymous(text: str, case: str = "") -> str:
    """Give a label or a finding on one line, with its items after dashes, and with nothing that identifies anyone."""
    items = [" ".join(item.split()) for item in re.split(rf"(?m)^[ \t]*{BULLET}(?!\d+ ?[%cm])", text)]
    dropped: list[str] = []
    items = [_tidy(_without_numbers(_without_people(item, dropped), case)) for item in items]
    kept = " - ".join(item for item in items if re.search(r"\w", item))
    if any(word.lower() not in kept.lower() for word in _WEIGHTY.findall(" ".join(dropped))):
        raise UnclearError("a sentence holds both a diagnosis and a person's name; take the name out")
    return kept


def _without_people(item: str, dropped: list[str]) -> str:
    if not _PERSON_CLUE.search(item) or not _PERSON.search(item):
        return item
    for brackets in filter(_PERSON.search, _BRACKETS.findall(item)):
        dropped.append(brackets)
        item = item.replace(brackets, "")
    sentences = []
    for sentence in _SENTENCE_END.split(item):
        if person := _PERSON.search(sentence):
            dropped.append(sentence[person.start() :])
            sentence = _opening(sentence[: person.start()])
        sentences.append(sentence)
    return _rejoined(sentences, item)


def _opening(words: str) -> str:
    """Keep the "Melanoma" of "Melanoma, discussed with ...", but not the "Results were" of "Results were called to"."""
    clause = re.fullmatch(r"(.*)(?:[,;:]| -)([^,;:]*)", words)
    if clause and _ABOUT_THE_CASE.fullmatch(clause[2]):
        words = clause[1]
    elif not _WEIGHTY.search(words):
        return ""
    if _ABOUT_THE_CASE.fullmatch(words):
        return ""
    return re.sub(r"(?i)(?: (?:was|were|by|per|as|with)){1,3}$", "", words.rstrip(" ,;:(-"))


def _without_numbers(item: str, case: str) -> str:
    identifier = _identifier(case)
    if not re.search(r"\d\d|@", item) or not identifier.search(item):
        return item
    for brackets in filter(identifier.search, _BRACKETS.findall(item)):
        if not MEDICAL.search(identifier.sub("", brackets)):
            item = item.replace(brackets, "")
    sentences = [
        "" if identifier.search(sentence) and _CLERICAL.match(sentence) and not _WEIGHTY.search(sentence) else sentence
        for sentence in _SENTENCE_END.split(item)
    ]
    return identifier.sub("", _rejoined(sentences, item))


def _rejoined(sentences: list[str], item: str) -> str:
    kept = ". ".join(filter(None, sentences))
    return kept + "." if kept and not kept.endswith(".") and (item.endswith(".") or not sentences[-1]) else kept


def _tidy(item: str) -> str:
    for debris, replacement in _DEBRIS:
        item = re.sub(debris, replacement, item)
    return item.lstrip(" ,;:-").removeprefix(". ").rstrip(" ,;*_=|([<").removesuffix(" -")


def _identifier(case: str) -> re.Pattern[str]:
    """Match dates, the usual accession numbers, and any number shaped like this case's own, such as S24-7."""
    own = re.fullmatch(r"([A-Za-z]{1,5}\W?)\d{2,4}([\W_])\d+", case)
    shape = rf"|(?i:{re.escape(own[1])})\d{{2,4}}{re.escape(own[2])}\d+" if own else ""
    return _compiled(shape)


@cache
def _compiled(shape: str) -> re.Pattern[str]:
    return re.compile(rf"{_LEAD_IN}(?<![^\W_])(?:{_DATE}|(?:{_ACCESSION}{shape})(?:[-_]?[A-Z]\d{{0,2}})?)(?![^\W_])")

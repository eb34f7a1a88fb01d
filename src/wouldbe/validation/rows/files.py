"""Names every file of a source that gave no rows, or that equals another."""

from collections import defaultdict
from collections.abc import Iterator

from wouldbe.logs import Log
from wouldbe.util.wording import listing
from wouldbe.validation.suite import Finding

SHOWN = 20
# By a part's note: the check, and what it says of such files.
DOUBTS = {
    "empty": ("skipped_files", "These files hold no rows: {}. Was their export cut short?"),
    "broken": ("skipped_files", "These links lead to no file: {}. Rows may be missing."),
    "other": (
        "skipped_files",
        "These files were not read, as they are not named like tables and do not begin with the "
        "log's columns: {}. If they hold rows, name them with a glob.",
    ),
    "copy": ("equal_files", "These files repeat another, which was read once: {}."),
    "equal": (
        "equal_files",
        "These files hold the same rows as another, and were read too: {}. Remove any that is a "
        "copy.",
    ),
}


def file_findings(log: Log) -> Iterator[Finding]:
    named = defaultdict(list)
    for part in log.files:
        is_empty = not (part.rows or part.left_out)
        why, other = part.note or ("empty" if is_empty else "", "")
        named[why].append(f"{part.name} (as {other})" if other else part.name)
    if hidden := named["hidden"]:
        fine = f"Passed over as hidden or unfinished: {listing(hidden, SHOWN)}."
        yield Finding("hidden_files", {"files_in_doubt": 0}, "", fine)
    for why, (check, words) in DOUBTS.items():
        if names := named[why]:
            yield Finding(
                check, {"files_in_doubt": len(names)}, words.format(listing(names, SHOWN))
            )

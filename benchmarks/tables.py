"""Prints benchmark results as Markdown."""


def show(title, rows):
    """Each row is printed as it arrives, since the next may take minutes."""
    print(f"\n## {title}\n")
    for number, row in enumerate(rows):
        if not number:
            print("| " + " | ".join(row) + " |\n" + "|---" * len(row) + "|")
        print("| " + " | ".join(map(str, row.values())) + " |", flush=True)

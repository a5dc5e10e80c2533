"""Runs benchmark suites, and prints a Markdown table for each."""

import argparse
import importlib

SUITES = {
    # Lists
    "overview": "every public data set, beside the peers; draws docs/overview.svg",
    "shops": "the overview's shops at other dates; bought together, baskets and audiences",
    "protocols": "MovieLens at one date, unordered and thinned, beside the overview's peers",
    "leaderboards": "Amazon Beauty beside SASRec",
    "names": "items with a name and no sales, beside TF-IDF",
    "fold_in": "users who arrive after training",
    # Ratings
    "ratings": "error on the standard splits, beside myFM",
    "speed": "the rating FM's training time beside myFM (about 10 minutes)",
    "curves": "error against training time; draws docs/curves.svg",
    "solvers": "each solver's error beside libFM's, and its speed beside myFM and modern-fm",
    # Training
    "training": "the default beside release 0.1.0, and `fmrec libfm` (about an hour)",
    "scale": "reading, threads and warm retrains, on up to 10 million synthetic ratings",
    "startup": "`fmrec up`, first and later",
    # Serving
    "serving": "HTTP beside FastAPI and implicit (needs wrk)",
    "interfaces": "every feature through each interface, small and large (needs wrk)",
    "catalogue": "lists and search on a million synthetic items (needs wrk)",
    "filters": "filtered lists beside plain ones, and a catalogue sync (needs wrk)",
    "live_lists": "trending, rotation and merging, on a small and a large catalogue",
    "experiments": "false winners and power in simulations, and the cost to lists (needs wrk)",
    # Storage
    "durability": "crashes, a full disk and swaps",
    "history": "ten million stored events, a million not yet trained on, and one heavy user",
    "item_writes": "a write and a list after many item writes; what a visitor costs",
    "costs": "what a rating, a user and a request cost, and replicas (needs wrk and PostgreSQL)",
}


def run(suite: str, case: str) -> None:
    """Print the table of a suite's cases whose names contain `case`."""
    print(f"\n## {suite}\n\n| Case | fmrec | Peer | Target | Met |\n|---|---|---|---|---|")
    for function in importlib.import_module(f"benchmarks.{suite}").CASES:
        if case in function.__name__:
            for row in function():
                print(row, flush=True)


def main() -> None:
    listed = "\n".join(f"  {name:14}{about}" for name, about in SUITES.items())
    parser = argparse.ArgumentParser(
        epilog=f"suites:\n{listed}", formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("suites", nargs="*", metavar="SUITE[:CASE]", help="default: all")
    for wanted in parser.parse_args().suites or SUITES:
        name, _, case = wanted.partition(":")
        if name not in SUITES:
            parser.error(f"there is no suite {name}")
        run(name, case)


if __name__ == "__main__":
    main()

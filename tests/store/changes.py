"""Changes to store, and ways to read them back."""

import time
from operator import attrgetter

from fmrec.data.changes import Change, as_changes


def read(event_log, dataset="d", after=0):
    """The changes after a `seq` in order, whether or not they have been compacted."""
    changes = []
    for page in event_log.pages(dataset, after):
        changes += [change for block in page.blocks for change in as_changes(block)]
        changes += page.changes
    return sorted(changes, key=attrgetter("seq"))


def event(user, item, rating=None, **more):
    return Change("event", user, item, rating, **more)


def append(event_log, *changes, dataset="d", event_id=None):
    event_log.append(dataset, [(change, event_id) for change in changes])


def merge(visitor, user):
    return Change("merge", user, visitor_id=visitor)


def shown(user, item, ago=0):
    return event(user, item, event="impression", timestamp=int(time.time()) - ago)


def impressions(event_log, dataset="d"):
    pages = event_log.impressions(dataset, 0, 100)
    return sorted((page.user_id, item) for page in pages for item in page.item_ids.split("\n"))


def unnumbered(changes):
    return [change._replace(seq=0) for change in changes]

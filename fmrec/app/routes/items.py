"""The routes that search, show and change the catalogue's items."""

from typing import Annotated, cast

from fastapi import APIRouter, Body, Query
from starlette.concurrency import run_in_threadpool

from fmrec.app.dependencies import PathId, RunningService, SyncedRecommender
from fmrec.app.fast_path import fast
from fmrec.app.replies import JsonReply
from fmrec.app.schemas.fields import Page
from fmrec.app.schemas.items import (
    AudienceReply,
    Item,
    ItemChange,
    ItemChanges,
    ItemReply,
    ItemsReply,
    SearchQuery,
)
from fmrec.app.schemas.ratings import StoredReply
from fmrec.data.changes import Change
from fmrec.recommender import Recommender
from fmrec.serving import item_writes

router = APIRouter(tags=["items"])


@router.get("/items")
def search_items(
    recommender: SyncedRecommender, query: Annotated[SearchQuery, Query()]
) -> ItemsReply:
    """Search by title or by part of an id, whatever the case, accents, punctuation and spacing."""
    found = recommender.search(
        query.q, query.n + 1, offset=query.offset, genre=query.genre, filter=query.filter
    )
    items = cast(list[Item], found[: query.n])
    return {"items": items, "more": len(found) > query.n, "model_version": recommender.version}


@router.put("/items", response_model=StoredReply)
@fast()
async def store_items(
    service: RunningService,
    recommender: SyncedRecommender,
    body: Annotated[ItemChanges, Body()],
) -> JsonReply:
    """Add, change or hide many items, all or nothing. They count at the next request."""
    changes = await run_in_threadpool(item_writes.changes_for, recommender.catalogue, body["items"])
    await service.write_batch(recommender, [(change, None) for change in changes])
    reply: StoredReply = {"stored": len(changes), "model_version": recommender.version}
    return JsonReply(reply)


@router.get("/items/{item_id}")
def read_item(recommender: SyncedRecommender, item_id: PathId) -> ItemReply:
    """An item's title, genres and other attributes."""
    return _item_reply(recommender, item_id)


@router.get("/items/{item_id}/audience")
def read_audience(
    recommender: SyncedRecommender, item_id: PathId, page: Annotated[Page, Query()]
) -> AudienceReply:
    """The users who are likeliest to want this item next."""
    users = recommender.audience(item_id, page.n, offset=page.offset)
    return {"users": users, "model_version": recommender.version}


@router.put("/items/{item_id}")
async def store_item(
    service: RunningService,
    recommender: SyncedRecommender,
    item_id: PathId,
    body: Annotated[ItemChange, Body()],
) -> ItemReply:
    """Add, change or hide an item.

    Fields left out keep their values. A new item can be recommended at once.
    """
    change = await run_in_threadpool(_change, recommender, item_id, body)
    await service.writer.write(recommender.dataset, [(change, None)])
    await run_in_threadpool(recommender.state.sync)
    return _item_reply(recommender, item_id)


def _change(recommender: Recommender, item_id: str, body: ItemChange) -> Change:
    return item_writes.ItemWrites(recommender.catalogue).change(item_id, body)


def _item_reply(recommender: Recommender, item_id: str) -> ItemReply:
    return cast(ItemReply, {**recommender.item(item_id), "model_version": recommender.version})

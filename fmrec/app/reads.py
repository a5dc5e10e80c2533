"""The routes that ask the model something."""

from typing import Annotated, Any, cast

from fastapi import APIRouter, Body, Depends, Path, Query

from fmrec.app import metrics, schemas
from fmrec.app.lean import LeanRoute, slow
from fmrec.app.service import Service as RealService

# LeanRoute supplies the service; Depends only keeps it out of the OpenAPI spec.
Service = Annotated[RealService, Depends(lambda: None)]
PathId = Annotated[schemas.UrlId, Path()]
_PAIR = {"user_id": 1, "item_id": 1197}
_PREDICT_EXAMPLES: Any = {
    "One pair": {"value": _PAIR},
    "Many pairs": {"value": {"pairs": [_PAIR, {"user_id": 2, "movie_id": 260}], "std": True}},
}
_LIST_EXAMPLES: Any = {
    "A visitor's history": {"value": {"history": [{"item_id": 1, "rating": 5}, {"item_id": 364, "rating": 4}], "n": 5}},
    "Ranking given items": {"value": {"user_id": 1, "candidates": [260, 858, 1197]}},
}

router = APIRouter(route_class=LeanRoute)


@router.post("/predict", tags=["ratings"])
def predict(
    service: Service, body: Annotated[schemas.PredictRequest, Body(openapi_examples=_PREDICT_EXAMPLES)]
) -> schemas.PredictionReply | schemas.PredictionsReply:
    """The rating for one pair or many. An unknown user or item is flagged, and taken as an average one."""
    recommender = service.recommender()
    pairs: list[Any] = cast(Any, body).get("pairs", [body])
    users, items = [pair["user_id"] for pair in pairs], [pair["item_id"] for pair in pairs]
    plain = sum(map(len, pairs)) == 2 * len(pairs)
    extras = [] if plain else [[pair.get(name) for pair in pairs] for name in ("timestamp", "context")]
    found = recommender.predict_pairs(users, items, *extras, std=body.get("std", False))
    columns = (users, items, found.values.tolist(), found.known_users.tolist(), found.known_items.tolist())
    known = int((found.known_users & found.known_items).sum())
    for counter, count in ((metrics.KNOWN_PAIRS, known), (metrics.FALLBACK_PAIRS, len(pairs) - known)):
        if count:
            counter.inc(count)
    rows: list[Any] = [
        {"user_id": user, "item_id": item, "rating": value, "known_user": known_user, "known_item": known_item}
        for user, item, value, known_user, known_item in zip(*columns, strict=True)
    ]
    for row in rows if found.kind != "rating" else ():
        row[found.kind], row["rating"] = row["rating"], None
    if found.deviations is not None:
        for row, deviation in zip(rows, found.deviations.tolist(), strict=True):
            row["std"] = deviation
    answer = {"predictions": rows} if "pairs" in body else rows[0]
    return cast(schemas.PredictionsReply, answer | {"model_version": recommender.version})


@router.get("/recommend/{user_id}", tags=["lists"])
def recommend_for_user(
    service: Service, user_id: PathId, query: Annotated[schemas.ListQuery, Query()]
) -> schemas.ListReply:
    """A user's top items, less those they have seen. An unknown user gets the popular list."""
    recommender = service.recommender()
    found = recommender.recommend(user_id, **query.__dict__)
    metrics.LISTS[found.source].inc()
    return {"user_id": user_id, "source": found.source, "items": found, "model_version": recommender.version}


@router.post("/recommend", tags=["lists"])
def recommend(
    service: Service, body: Annotated[schemas.ListRequest, Body(openapi_examples=_LIST_EXAMPLES)]
) -> schemas.ListReply:
    """Top items for a history, attributes or both, or a ranking of given candidates. Nothing is stored."""
    recommender = service.recommender()
    found = recommender.recommend(**body.__dict__)
    metrics.LISTS[found.source].inc()
    return {
        "user_id": body.user_id,
        "source": found.source,
        "items": found,
        "unknown_items": found.unknown_items,
        "model_version": recommender.version,
    }


@router.get("/similar/{item_id}", tags=["lists"])
def similar(service: Service, item_id: PathId, query: Annotated[schemas.FilterQuery, Query()]) -> schemas.EntriesReply:
    """The items most like this one."""
    recommender = service.recommender()
    return {"items": recommender.similar(item_id, **query.__dict__), "model_version": recommender.version}


@router.get("/explain/{user_id}/{item_id}", tags=["lists"])
def explain(service: Service, user_id: PathId, item_id: PathId) -> schemas.ExplanationReply:
    """The terms of an item's score in a user's list."""
    recommender = service.recommender()
    return {**recommender.explain(user_id, item_id), "model_version": recommender.version}


@router.get("/items", tags=["items"])
@slow
def search_items(service: Service, query: Annotated[schemas.SearchQuery, Query()]) -> schemas.ItemsReply:
    """Search by title, whatever the case and accents."""
    recommender = service.recommender()
    found: Any = recommender.search(query.q, query.n, offset=query.offset, genre=query.genre)
    return {"items": found, "model_version": recommender.version}


@router.get("/items/{item_id}", tags=["items"])
def read_item(service: Service, item_id: PathId) -> schemas.ItemReply:
    """An item's title, genres and other attributes."""
    recommender = service.recommender()
    return cast(schemas.ItemReply, recommender.item(item_id) | {"model_version": recommender.version})

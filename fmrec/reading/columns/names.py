"""What a column's name says about its meaning."""

import re
from functools import lru_cache

from fmrec.data.searchable import searchable

_CACHED_NAMES = 4096
_ID_WORDS = "id ids key no number code uuid idx 编号 编码 号 番号".split()


def _set_of(words: str) -> set[str]:
    """In the spelling that `plain` gives, which drops accents and voicing marks."""
    return {searchable(word).replace(" ", "") for word in words.split()}


def _id_tiers(nouns: str, codes: str, weaker: str) -> list[set[str]]:
    """Best first: `customer_id` is a better user column than `customer`, and that than `email`."""
    ids = set()
    for noun in nouns.split():
        for word in _ID_WORDS:
            ids |= _set_of(f"{noun}{word} {word}{noun}")
    return [ids, _set_of(codes), _set_of(nouns), _set_of(weaker)]


VAGUE_RATINGS = _set_of("value label feedback preference target rate eventvalue")
VAGUE_EVENTS = _set_of("type kind feedback")
# For each role, tiers of names in their `plain` spelling, the best tier first.
ROLES = {
    "user": _id_tiers(
        nouns="user users customer client member account visitor shopper buyer reader viewer "
        "listener player person profile reviewer subscriber "
        "用户 客户 会员 买家 顾客 用戶 客戶 會員 ユーザー ユーザ 顧客 会員 "
        "пользователь пользователя клиент клиента покупатель покупателя",
        codes="uid",
        weaker="email emailaddress useremail customeremail username customername login "
        "userpseudoid anonymousid 用户名",
    ),
    "item": _id_tiers(
        nouns="item items movie product film book article song track video game content show "
        "anime recipe business listing stock "
        "商品 物品 产品 电影 图书 產品 電影 アイテム 映画 товар товара фильм фильма",
        codes="iid sku asin isbn isbn13 ean upc gtin imdbid tconst productsku lineitemsku "
        "const 货号 商品コード артикул",
        weaker="artistid artist",
    ),
    "rating": [
        _set_of("rating ratings stars star starrating userrating bookrating ratingvalue")
        | _set_of("myrating yourrating myscore 评分 打分 星级 評分 評価 оценка рейтинг"),
        _set_of("score reviewscore overall grade 分数"),
        _set_of("vote thumbs thumb liked like"),
        VAGUE_RATINGS,
    ],
    "time": [
        _set_of("timestamp datetime ts unixtime unixreviewtime epoch eventtime ratedat")
        | _set_of("eventtimestamp 时间戳 時間戳 日時 タイムスタンプ"),
        _set_of("createdat orderedat purchasedat watchedat viewedat playedat occurredat"),
        _set_of("date orderdate purchasedate invoicedate ratingdate daterated reviewdate created")
        | _set_of("时间 评分时间 评论时间 下单时间 购买时间 行为时间 创建时间 時間 注文日 購入日"),
        _set_of("日期 订单日期 日付 дата"),
        _set_of("time when day updatedat время"),
    ],
    "count": [
        _set_of(
            "count counts plays playcount listens listencount clicks views visits "
            "quantity qty purchases weight clicked purchased lineitemquantity quantityordered "
            "数量 购买数量 次数 播放次数 數量 количество"
        )
    ],
    "event": [
        _set_of("eventtype actiontype behaviortype behaviourtype interactiontype feedbacktype")
        | _set_of("activitytype eventkind 行为类型 事件类型"),
        _set_of("eventname"),
        _set_of("event action behavior behaviour interaction activity 行为 事件 событие действие"),
        VAGUE_EVENTS,
    ],
    "order": _id_tiers(
        nouns="order invoice basket transaction receipt cart 订单 訂單 注文 заказ заказа",
        codes="ordername номерзаказа",
        weaker="name",
    ),
    "price": [
        _set_of("unitprice lineitemprice itemprice productprice"),
        _set_of("price 单价 价格 單價 単価 価格 цена"),
    ],
    "value": [
        _set_of("linetotal lineamount itemrevenue salesvalue"),
        _set_of("revenue sales value 金额 金額 сумма"),
    ],
    "title": [
        _set_of("title movietitle booktitle producttitle itemtitle productname itemname moviename"),
        _set_of("lineitemname 商品名称 商品名 电影名称 电影名 书名 标题 タイトル название"),
        _set_of("name description label 名称"),
    ],
    "genres": [
        _set_of("genres genre"),
        _set_of("categories category productcategory 类别 分类 品类 カテゴリ категория жанр"),
        _set_of("tags"),
    ],
}

# Values, not names: usual kinds of event, those that carry a rating, and ratings in words.
RATING_KINDS = _set_of("rating rate rated review reviewed 评分")
KINDS = RATING_KINDS | _set_of(
    "view viewed pv pageview viewitem click clicked cart addtocart fav favorite wishlist buy "
    "purchase purchased transaction play watch listen like dislike impression 浏览 点击 收藏 购买"
)
OPINIONS = _set_of("good bad poor great excellent terrible positive negative loved hated")

# Words that say something wherever they stand in a name.
_TIME_WORDS = _set_of("timestamp datetime date time at ts")
_OTHER_TIME_WORDS = _set_of("release published birth watch play run read dwell delivery lead")
_OTHER_TIME_WORDS |= _set_of("released birthday born dob signup joined registered cancelled")
_RATING_WORDS = _set_of("rating stars score")
_MONEY_WORDS = _set_of("price amount total cost revenue discount tax")
_CODE_WORDS = _set_of("id zip zipcode postcode code isbn ean phone no number index")

_TYPE_OR_UNIT = r":\w+$|\(.*\)|\[.*\]"  # user_id:token, price (EUR), time [s]
_BETWEEN_WORDS = r"(?<=[a-z])(?=[A-Z])|_"


@lru_cache(_CACHED_NAMES)
def plain(name: str) -> str:
    """`User ID`, `userId` and `user_id` are all "userid". So is RecBole's `user_id:token`."""
    return "".join(_words(name))


def best(role: str, columns: list[str]) -> list[str]:
    """The columns whose names fit `role` best. More than one is a tie."""
    tiers = ranked(role, columns)
    return tiers[0] if tiers else []


def ranked(role: str, columns: list[str]) -> list[list[str]]:
    """The columns whose names fit `role`, in groups that fit equally, the best first."""
    tiers = [[column for column in columns if plain(column) in tier] for tier in ROLES[role]]
    if role == "time":
        tiers.append([column for column in columns if _mentions_event_time(column)])
    return [tier for tier in tiers if tier]


def is_id(role: str, name: str) -> bool:
    """Whether the name leaves no doubt, as `item_id` and `event_type` do and `item` does not."""
    return any(plain(name) in tier for tier in ROLES[role][:2])


def is_other_time(name: str) -> bool:
    """A release date or a birthday is not when the event happened."""
    return _mentions(name, _OTHER_TIME_WORDS)


@lru_cache(_CACHED_NAMES)
def is_known(name: str) -> bool:
    """Whether this is a usual name for a column, and so a sign of a header."""
    spelling = plain(name)
    # "Action" is as likely to be a cell as a name.
    tiers = [tier for role in ROLES if role != "event" for tier in ROLES[role]]
    return spelling == "id" or any(spelling in tier for tier in tiers)


def is_code(name: str) -> bool:
    """Digits here are a label, not a quantity."""
    return _mentions(name, _CODE_WORDS)


def mentions_rating(name: str) -> bool:
    """As `My Rating` does, which is no usual name."""
    return _mentions(name, _RATING_WORDS)


def is_money(name: str) -> bool:
    """Numbers here are prices or the like, however much they look like stars."""
    return _mentions(name, _MONEY_WORDS)


def _mentions_event_time(name: str) -> bool:
    return _mentions(name, _TIME_WORDS) and not is_other_time(name)


def _mentions(name: str, words: set[str]) -> bool:
    return not words.isdisjoint(_words(name))


def _words(name: str) -> list[str]:
    bare = re.sub(_TYPE_OR_UNIT, "", name)
    spaced = re.sub(_BETWEEN_WORDS, " ", bare)
    return searchable(spaced).split()

import pytest

from offermatch.errors import InputError
from offermatch.files.columns import ColumnMap
from offermatch.files.records import (
    ReadOptions,
    read_feedback,
    read_labelled_offers,
    read_offers,
    read_pairs,
    read_products,
)

THEIRS = "Mart listesi\nStok Kodu;Ürün Adı;Beden\n01;Gömlek;M\n"


def mapping(*entries):
    return ReadOptions(map=ColumnMap(entries))


def test_a_missing_column_names_the_flag_and_the_columns_found(write):
    with pytest.raises(InputError) as error:
        read_offers(write("a.csv", THEIRS))
    assert "a.csv has no column for offer_id or title" in str(error.value)
    assert "--map title=COLUMN. Columns found: 'Stok Kodu', 'Ürün Adı', 'Beden'" in str(error.value)


def test_mapped_columns_and_attributes(write):
    options = mapping("offer_id=stok kodu", "title=ÜRÜN ADI", "attributes.size=Beden")
    [offer] = read_offers(write("a.csv", THEIRS), options)
    assert (offer.offer_id, offer.title, offer.attributes) == ("01", "Gömlek", {"size": "M"})


def test_a_mapped_column_wins_over_one_with_the_fields_name(write):
    path = write("a.csv", "offer_id,title,long title\n1,tea,black tea\n")
    assert next(read_offers(path, mapping("title=long title"))).title == "black tea"


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("brand=Marka", "brand=Marka fits no column.*'offer_id', 'title', 'Name'"),
        ("title=Nmae", "title=Nmae fits no column"),
        ("titel=Name", "no field 'titel'; did you mean title"),
        ("Name", "takes FIELD=COLUMN"),
    ],
)
def test_a_mistaken_entry_is_an_error(write, entry, message):
    with pytest.raises(InputError, match=message):
        read_offers(write("a.csv", "offer_id,title,Name\n1,tea,x\n"), mapping(entry))


def test_one_map_serves_two_files(write):
    options = mapping("offer_id=id", "product_id=id", "product_title=Ad", "brand=Marka")
    with options.map.shared():
        offers = read_offers(write("o.csv", "id,title,Ad,Marka\n1,tea,Ali,Çaykur\n"), options)
        products = read_products(write("p.csv", "id,Ad\n2,Çay\n"), options)
    assert [(o.offer_id, o.title, o.brand) for o in offers] == [("1", "tea", "Çaykur")]
    assert [(p.product_id, p.title) for p in products] == [("2", "Çay")]


@pytest.mark.parametrize(("second", "name"), [("Title", "Title"), ("title", "title (repeat 2)")])
def test_two_columns_for_one_field_need_a_choice(write, second, name):
    path = write("a.csv", f"offer_id,title,{second}\n1,first,second\n")
    with pytest.raises(InputError, match="could each be title"):
        read_offers(path)
    assert next(read_offers(path, mapping(f"title={name}"))).title == "second"


def test_pairs(write):
    header = (
        "offer_title,Offer GTIN,offer_attributes.size,product_id,product_title,product_gtin,label"
    )
    path = write("a.csv", f"{header}\ntea,8699990000019,M,007,Çay,8699990000019,yes\nx,,,8,y,,\n")
    first, second = read_pairs(path)
    assert (first.offer.offer_id, first.offer.attributes) == ("row-2", {"size": "M"})
    assert (first.product.product_id, first.product.gtins) == ("007", [first.offer.gtin])
    assert (first.label, second.label, first.row["label"]) == (True, None, "yes")
    with pytest.raises(InputError, match="row 3: label is empty"):
        list(read_pairs(path, labelled=True))


def test_labelled_offers_need_their_column_but_not_a_value(write):
    path = write("a.csv", "offer_id,title,true_product_id\n1,tea,007\n2,milk,\n")
    assert [truth for _, truth in read_labelled_offers(path)] == ["007", None]
    with pytest.raises(InputError, match="no column for true_product_id"):
        read_labelled_offers(write("b.csv", "offer_id,title\n1,tea\n"))


def test_a_row_left_blank_does_not_withdraw_a_verdict(write):
    text = "offer_id,product_id,rejected_product_ids,not_in_catalogue\n1,a,b|c,\n2,,,\n3,,,false\n"
    problems = []
    verdicts = list(read_feedback(write("a.csv", text), ReadOptions(on_problem=problems.append)))
    assert [(v.offer_id, v.rejected_product_ids) for v in verdicts] == [
        ("1", ["b", "c"]),
        ("3", []),
    ]
    assert [problem.row for problem in problems] == [3]

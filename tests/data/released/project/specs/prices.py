RATE = 2


def price(row):
    return {"cents": row["id"] * RATE}

"""The invented project that the demo's agent works on: its files, and what commands print."""

FOLDER = "/home/demo/shop"

NOTES = """\
# Shop

The checkout service: carts, coupons, tax and payment. Python 3.12, with pytest and ruff.

## Layout

- `shop/cart.py` adds up a cart. Nothing else may work out a total.
- `shop/tax.py` holds the rates, by country and kind of goods.
- `shop/payments.py` is the only module that talks to the payment provider.
- `shop/invoices.py` draws the PDF. It shows amounts and never computes them.

## Rules

- Money is a `Decimal` in the shop's currency. Never use a float, not even in a test.
- Amounts round half up, to whole cents, and only where a customer sees them.
- An invoice and its charge must agree to the cent: the accountants reconcile them nightly.
- Each fix comes with a test that fails without it.
- Tests marked `sandbox` call the provider's test service, and run only when asked for.
- Migrations are never edited once merged. Add another.

## Commands

- `pytest -q` runs the quick tests, and `pytest -q -m sandbox` those that need the network.
- `ruff check . && ruff format .` comes before every commit.
- `python -m shop.serve` starts the service on port 8000, with the settings in `.env`.
"""

CART = '''\
"""Adds up a cart."""

from dataclasses import dataclass, field
from decimal import ROUND_HALF_UP, Decimal

from shop.catalog import Product
from shop.coupons import Coupon
from shop.tax import rate_for

CENT = Decimal("0.01")


def to_cents(amount: Decimal) -> Decimal:
    return amount.quantize(CENT, ROUND_HALF_UP)


@dataclass
class Line:
    product: Product
    quantity: int

    @property
    def net(self) -> Decimal:
        return self.product.price * self.quantity


@dataclass
class Cart:
    country: str
    lines: list[Line] = field(default_factory=list)
    coupon: Coupon | None = None

    def add(self, product: Product, quantity: int = 1) -> None:
        if quantity < 1:
            raise ValueError("quantity must be at least 1")
        self.lines.append(Line(product, quantity))

    def gross(self, line: Line) -> Decimal:
        net = self.coupon.apply(line.net) if self.coupon else line.net
        return net * (1 + rate_for(self.country, line.product.kind))

    def total(self) -> Decimal:
        amounts = [to_cents(self.gross(line)) for line in self.lines]
        return sum(amounts, Decimal(0))
'''

ROUNDS_EACH_LINE = """\
        amounts = [to_cents(self.gross(line)) for line in self.lines]
        return sum(amounts, Decimal(0))"""

ROUNDS_ONCE = """\
        # Rounding each line first would let the errors add up.
        return to_cents(sum(map(self.gross, self.lines), Decimal(0)))"""

PAYMENTS = '''\
"""Charges an order through the payment provider."""

import httpx

from shop import settings
from shop.orders import Order


def charge(order: Order) -> str:
    response = httpx.post(
        f"{settings.PAYMENTS_URL}/charges",
        auth=(settings.PAYMENTS_SECRET_KEY, ""),
        headers={"Idempotency-Key": order.id},
        data={"amount": int(order.cart.total() * 100), "currency": settings.CURRENCY},
    )
    response.raise_for_status()
    return response.json()["id"]
'''

USES = """\
shop/cart.py:13:def to_cents(amount: Decimal) -> Decimal:
shop/cart.py:43:        amounts = [to_cents(self.gross(line)) for line in self.lines]
shop/invoices.py:58:    page.row("Total", money(order.cart.total()))
shop/payments.py:14:        data={"amount": int(order.cart.total() * 100), "currency": ...},
tests/test_cart.py:47:    assert cart.total() == Decimal("35.66")"""

FAILING_TESTS = """\
..........F.............                                          [100%]
=============================== FAILURES ================================
_______________________ test_total_of_three_lines _______________________

    def test_total_of_three_lines():
        cart = Cart("DE")
        for product in (MUG, CAP, PEN_SET):  # 9.99 each
            cart.add(product)
>       assert cart.total() == Decimal("35.66")
E       AssertionError: assert Decimal('35.67') == Decimal('35.66')

tests/test_cart.py:47: AssertionError
1 failed, 23 passed, 3 deselected in 0.41s"""

PASSING_TESTS = """\
........................                                          [100%]
24 passed, 3 deselected in 0.39s"""

FAILING_SANDBOX = """\
FFF                                                               [100%]
FAILED tests/test_payments.py::test_charge - HTTPStatusError: 401 Unauthorized
FAILED tests/test_payments.py::test_declined_card - HTTPStatusError: 401 Unauthorized
FAILED tests/test_payments.py::test_refund - HTTPStatusError: 401 Unauthorized
3 failed, 24 deselected in 0.88s"""

# Made of parts, so that no scanner takes it for a real one.
LEAKED_KEY = "_".join(["sk", "live", "4fQ9xTb27LmZc81VwKd03RyH"])

DOT_ENV = f"""\
CURRENCY=eur
PAYMENTS_URL=https://sandbox.payments.example/v1
PAYMENTS_SECRET_KEY={LEAKED_KEY}
"""

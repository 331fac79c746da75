"""What calls cost: at the user's own prices, or else at those of the genai-prices library."""

from tapd.llm.prices.book import PriceBook
from tapd.llm.prices.sheets import Rates
from tapd.llm.prices.subscriptions import is_subscription

__all__ = ["PriceBook", "Rates", "is_subscription"]

"""The data that an estimate is made from and judged against."""

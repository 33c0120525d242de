"""The instrument model: a noise budget of physical terms. docs/budget.md has its equations."""

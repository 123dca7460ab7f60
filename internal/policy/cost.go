package policy

import (
	"slices"
)

// Cost is the [cost] table. No price is built in: providers change theirs.
type Cost struct {
	Currency string `toml:"currency"`
	// MonthlyBudget is for this host and a calendar month in UTC. Zero is no budget.
	MonthlyBudget float64 `toml:"monthly_budget"`
	// WarnAt is the share of the budget from which each job warns.
	WarnAt float64 `toml:"warn_at"`
	Prices []Price `toml:"prices"`
}

// Price is what a million tokens of each kind cost.
type Price struct {
	Model      string  `toml:"model"`
	Input      float64 `toml:"input"`
	Output     float64 `toml:"output"`
	CacheRead  float64 `toml:"cache_read"`
	CacheWrite float64 `toml:"cache_write"`
}

// PriceOf returns the zero Price for a model that has none.
func (c Cost) PriceOf(model string) Price {
	if at := slices.IndexFunc(c.Prices, func(p Price) bool { return p.Model == model }); at >= 0 {
		return c.Prices[at]
	}
	return Price{}
}

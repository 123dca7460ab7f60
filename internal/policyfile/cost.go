package policyfile

import (
	"fmt"
	"math"
	"slices"

	"triagebox/internal/policy"
)

func completeCost(cost *policy.Cost, c *checker) {
	if !c.has("cost") {
		return
	}
	orDefault(&cost.Currency, "USD")
	if !matches(`^[\pL\p{Sc}]{1,10}$`, cost.Currency) {
		c.fail("cost.currency", `is %q: set it to a short name or sign, such as "EUR"`, cost.Currency)
	}
	if c.has("cost.monthly_budget") && (!isAmount(cost.MonthlyBudget) || cost.MonthlyBudget == 0) {
		c.fail("cost.monthly_budget", "must be an amount above zero: raise it, or remove it to have no budget")
	}
	if positive(c, "cost.warn_at", &cost.WarnAt, 0.8); cost.WarnAt > 1 {
		c.fail("cost.warn_at", "is a share of the budget: write 0.8 for 80%%")
	}
	for i := range cost.Prices {
		key := fmt.Sprintf("cost.prices[%d]", i)
		if completePrice(&cost.Prices[i], c, key); slices.ContainsFunc(cost.Prices[:i], func(p policy.Price) bool { return p.Model == cost.Prices[i].Model }) {
			c.fail(key+".model", "repeats %q: give each model one price", cost.Prices[i].Model)
		}
	}
	if c.policy.Inference == nil {
		return
	}
	for _, model := range c.policy.Inference.Models {
		if cost.PriceOf(model).Model == "" { // else its calls would be free of the budget
			c.fail("cost.prices", "lacks the model %q: add a [[cost.prices]] table for it, with input = 0 and output = 0 if it is free", model)
		}
	}
}

func completePrice(p *policy.Price, c *checker, key string) {
	c.required(key+".model", p.Model, "one of inference.models")
	for _, kind := range []struct {
		name     string
		price    *float64
		optional bool
	}{{"input", &p.Input, false}, {"output", &p.Output, false}, {"cache_read", &p.CacheRead, true}, {"cache_write", &p.CacheWrite, true}} {
		switch stated := c.has(key + "." + kind.name); {
		case !stated && kind.optional:
			*kind.price = p.Input
		case !stated || !isAmount(*kind.price):
			c.fail(key+"."+kind.name, "must be the price of a million tokens, such as 2.5")
		}
	}
}

// isAmount also refuses TOML's nan and inf.
func isAmount(f float64) bool { return f >= 0 && !math.IsInf(f, 0) }

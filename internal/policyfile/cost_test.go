package policyfile_test

import (
	"strings"
	"testing"

	"triagebox/internal/policy"
	"triagebox/internal/policyfile"
)

const price = "[[cost.prices]]\nmodel = 'deepseek-v4-pro'\ninput = 2\noutput = 7.5\n"

func TestCachedTokensCostAsInputUnlessTheyHaveAPrice(t *testing.T) {
	want := policy.Price{Model: "deepseek-v4-pro", Input: 2, Output: 7.5, CacheRead: 0, CacheWrite: 2}
	if c := parse(t, usual+price+"cache_read = 0").Cost; c.PriceOf(want.Model) != want || c.Currency != "USD" || c.MonthlyBudget != 0 {
		t.Errorf("got %+v", c)
	}
}

func TestCostMistakes(t *testing.T) {
	for doc, want := range map[string]string{
		"[cost]\nmonthly_budget = 100":                      `cost.prices lacks the model "deepseek-v4-pro"`,
		"[cost]\nmonthly_budget = 0\n" + price:              "cost.monthly_budget must be an amount above zero",
		"[cost]\nmonthly_budget = nan\n" + price:            "cost.monthly_budget must be an amount above zero",
		"[cost]\nmonthly_budget = '100 USD'\n" + price:      "cost.monthly_budget must be a number",
		"[cost]\nwarn_at = 80\n" + price:                    "write 0.8 for 80%",
		"[cost]\ncurrency = '<b>'\n" + price:                "cost.currency is",
		price + price:                                       "cost.prices[1].model repeats",
		price + "cache_write = -1":                          "cost.prices[0].cache_write must be the price of a million tokens",
		strings.Replace(price, "output = 7.5", "# none", 1): "cost.prices[0].output must be the price",
	} {
		if _, err := policyfile.Parse([]byte(usual+doc), "policy.toml"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", doc, err, want)
		}
	}
}

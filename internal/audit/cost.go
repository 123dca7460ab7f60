package audit

// Cost is what a job's model calls cost, at the policy's prices.
type Cost struct {
	Amount   float64 `json:"amount"`
	Currency string  `json:"currency"`
}

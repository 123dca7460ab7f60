package advisory

// Mention is something that the report names, and whether the host found it in the source.
type Mention struct {
	Kind   string `json:"kind"`
	Text   string `json:"text"`
	Status string `json:"status" enum:"found missing unclear"`
}

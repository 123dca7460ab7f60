package fields

var (
	Deprecated     map[string]struct{ Standard string }
	VariantVersion map[string]int
)

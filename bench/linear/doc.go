// Package linear runs each parser and renderer on repetitive input of two sizes, one ten times the other, to show
// that none is worse than linear. Run it with `make bench-linear`. It needs no root.
package linear

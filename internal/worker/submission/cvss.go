package submission

import (
	"errors"
	"fmt"
	"strings"

	"triagebox/internal/advisory"

	cvss31 "github.com/pandatix/go-cvss/31"
	cvss40 "github.com/pandatix/go-cvss/40"
)

// Score computes the score of a CVSS vector.
func Score(vector string) (*advisory.CVSS, error) {
	c := &advisory.CVSS{Vector: vector}
	switch {
	case strings.HasPrefix(vector, "CVSS:3.1/"):
		v, err := cvss31.ParseVector(vector)
		if err != nil {
			return nil, fmt.Errorf("%w; a 3.1 vector looks like CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:N/A:N", err)
		}
		c.Version, c.Score = "3.1", v.BaseScore()
	case strings.HasPrefix(vector, "CVSS:4.0/"):
		v, err := cvss40.ParseVector(vector)
		if err != nil {
			return nil, fmt.Errorf("%w; a 4.0 vector looks like CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:H/VI:N/VA:N/SC:N/SI:N/SA:N", err)
		}
		c.Version, c.Score = "4.0", v.Score()
	default:
		return nil, errors.New("must be a vector that starts with CVSS:3.1/ or CVSS:4.0/")
	}
	rating, err := cvss40.Rating(c.Score) // both versions share the scale
	c.Severity = strings.ToLower(rating)
	return c, err
}

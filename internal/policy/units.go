package policy

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Size is a number of bytes, written as "512MiB" or "2 GB".
type Size int64

// Binary units.
const (
	KiB Size = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
)

var (
	sizePattern = regexp.MustCompile(`^([0-9]+(?:\.[0-9]+)?)\s*([a-z]*)$`)
	sizeUnits   = map[string]Size{
		"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
		"k": KiB, "m": MiB, "g": GiB, "t": TiB, // as Docker reads them
		"ki": KiB, "mi": MiB, "gi": GiB, "ti": TiB,
		"kib": KiB, "mib": MiB, "gib": GiB, "tib": TiB,
	}
)

// UnmarshalText refuses a bare number, since "memory = 4096" could mean bytes or megabytes.
func (s *Size) UnmarshalText(text []byte) error {
	value := strings.ToLower(strings.TrimSpace(string(text)))
	if value == "0" {
		*s = 0
		return nil
	}
	if m := sizePattern.FindStringSubmatch(value); m != nil && sizeUnits[m[2]] != 0 {
		n, err := strconv.ParseFloat(m[1], 64)
		if bytes := n * float64(sizeUnits[m[2]]); err == nil && bytes < math.MaxInt64/2 {
			*s = Size(bytes)
			return nil
		}
	}
	return fmt.Errorf(`%q is not a size: write a number and a unit, such as "512MiB" or "1.5GiB"`, text)
}

// UnmarshalJSON also takes the -1 that stands for a lifted limit between our processes.
func (s *Size) UnmarshalJSON(data []byte) error {
	if string(data) == `"-1B"` {
		*s = -1
		return nil
	}
	return s.UnmarshalText(bytes.Trim(data, `"`))
}

// MarshalText writes the exact size.
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// String uses the largest binary unit that divides the size.
func (s Size) String() string {
	for i, unit := range []Size{TiB, GiB, MiB, KiB} {
		if s >= unit && s%unit == 0 {
			return fmt.Sprintf("%d%ciB", int64(s/unit), "TGMK"[i])
		}
	}
	return fmt.Sprintf("%dB", int64(s))
}

// Duration is a length of time, written as "90s", "1h30m" or "30d".
type Duration struct{ time.Duration }

// Day is the unit "d" of a Duration.
const Day = 24 * time.Hour

// UnmarshalText adds days to what time.ParseDuration reads.
func (d *Duration) UnmarshalText(text []byte) error {
	value := strings.ToLower(strings.Join(strings.Fields(string(text)), ""))
	if digits, ok := strings.CutSuffix(value, "d"); ok {
		if n, err := strconv.ParseUint(digits, 10, 16); err == nil {
			d.Duration = time.Duration(n) * Day
			return nil
		}
	}
	parsed, err := time.ParseDuration(value)
	if err != nil || parsed < 0 {
		return fmt.Errorf(`%q is not a length of time: write a number and a unit, such as "90s", "45m", "2h" or "30d"`, text)
	}
	d.Duration = parsed
	return nil
}

// MarshalText writes a form that UnmarshalText reads.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// String leaves out units that are zero.
func (d Duration) String() string {
	switch {
	case d.Duration == 0 || d.Duration%time.Minute != 0:
		return d.Duration.String()
	case d.Duration%Day == 0:
		return fmt.Sprintf("%dd", d.Duration/Day)
	case d.Duration%time.Hour == 0:
		return fmt.Sprintf("%dh", d.Duration/time.Hour)
	}
	return fmt.Sprintf("%dm", d.Duration/time.Minute)
}

package submission

import (
	"testing"

	"triagebox/internal/advisory"
)

func TestScores(t *testing.T) {
	for _, want := range []advisory.CVSS{
		{Version: "3.1", Vector: "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H", Score: 9.8, Severity: "critical"},
		{Version: "3.1", Vector: "CVSS:3.1/AV:N/AC:L/PR:N/UI:R/S:C/C:L/I:L/A:N", Score: 6.1, Severity: "medium"},
		{Version: "3.1", Vector: "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:N", Score: 0, Severity: "none"},
		{Version: "4.0", Vector: "CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:H/VI:N/VA:N/SC:N/SI:N/SA:N", Score: 8.7, Severity: "high"},
	} {
		if got, err := Score(want.Vector); err != nil || *got != want {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
	for _, vector := range []string{"9.8", "CVSS:3.0/AV:N", "CVSS:3.1/AV:N", "CVSS:4.0/", "CVSS:4.0/AV:Z"} {
		_, err := Score(vector)
		wantError(t, err, "CVSS:")
	}
}

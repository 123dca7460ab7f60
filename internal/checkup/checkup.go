// Package checkup holds what `doctor` finds, so that a courier can make the checks that talk to a server.
package checkup

import (
	"fmt"
	"strings"
)

// Status is how a check ended.
type Status string

// The statuses. Only Failed fails the run.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// Check is one finding. Several may share an ID.
type Check struct {
	ID     string `json:"id"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	// Items are further lines, such as a server's tools.
	Items []string `json:"items,omitzero"`
	// Fix is set unless the status is OK.
	Fix string `json:"fix,omitzero"`
}

func (c Check) String() string {
	lines := append([]string{c.Detail}, c.Items...)
	if c.Fix != "" {
		lines = append(lines, "fix: "+c.Fix)
	}
	status := string(c.Status)
	if c.Status == Failed {
		status = strings.ToUpper(status)
	}
	return fmt.Sprintf("%-8s %-12s %s\n", status, c.ID, strings.Join(lines, "\n"+strings.Repeat(" ", 22)))
}

// One is a list of one check, which its caller will give an ID.
func One(status Status, detail, fix string) []Check {
	return []Check{{Status: status, Detail: detail, Fix: fix}}
}

package report

import (
	"errors"
	"fmt"
	"strings"
)

// Limits on a report. One that exceeds any of them is refused.
const (
	// MaxSize bounds the text of a report with its comments.
	MaxSize = 2 << 20
	// MaxComments bounds the number of comments.
	MaxComments = 1000
	// MaxFileSize bounds one attachment.
	MaxFileSize = 10 << 20
	// MaxFiles bounds the number of attachments.
	MaxFiles = 50
	// MaxTotalSize bounds all attachments together.
	MaxTotalSize = 25 << 20
	// MaxRawSize bounds Raw.Data, which for an email holds encoded attachments.
	MaxRawSize = 40 << 20

	maxID = 128
)

// ErrTooLarge refuses a report of more than MaxRawSize.
var ErrTooLarge = errors.New("the report is larger than 40 MiB; remove its largest attachments")

// CheckID accepts ids that are safe as a file name, in a URL and in a log line.
func CheckID(id string) error {
	switch {
	case id == "":
		return errors.New("the report id is empty")
	case len(id) > maxID:
		return fmt.Errorf("the report id is longer than %d characters", maxID)
	case strings.ContainsFunc(id, NotInID) || strings.ContainsAny(id[:1], "._-"):
		return fmt.Errorf("the report id %+q must start with a letter or digit and hold only letters, digits, '.', '_' and '-'", id)
	}
	return nil
}

// NotInID reports whether an id can't hold r.
func NotInID(r rune) bool {
	letter := r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z'
	digit := r >= '0' && r <= '9'
	return !letter && !digit && !strings.ContainsRune("._-", r)
}

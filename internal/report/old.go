package report

import (
	"fmt"
)

const maxTitle = 255

func errTextSize() error {
	return fmt.Errorf("the report's text and comments exceed %d MiB; move long logs into attachments", MaxSize>>20)
}

func errFileCount() error {
	return fmt.Errorf("the report has more than %d attachments; put them in one archive", MaxFiles)
}

func checkText(r *Report) error {
	if len(r.Comments) > MaxComments {
		return fmt.Errorf("the report has more than %d comments; file the relevant ones as a new report", MaxComments)
	}
	size := len(r.Body)
	for _, c := range r.Comments {
		size += len(c.Body)
	}
	if size > MaxSize {
		return errTextSize()
	}
	return nil
}

func checkFiles(files []File) error {
	if len(files) > MaxFiles {
		return errFileCount()
	}
	total := 0
	for _, f := range files {
		if len(f.Data) > MaxFileSize {
			return fmt.Errorf("the attachment %.100q is larger than %d MiB; remove it or attach a smaller one", f.Name, MaxFileSize>>20)
		}
		total += len(f.Data)
	}
	if total > MaxTotalSize {
		return fmt.Errorf("the attachments exceed %d MiB together; remove the largest", MaxTotalSize>>20)
	}
	return nil
}

var notInID = NotInID

func errRawSize() error { return ErrTooLarge }

// The formats that Parse tells apart.
const (
	FormatText   Format = "text"
	FormatNative Format = "triagebox"
	FormatGitLab Format = "gitlab"
	FormatOSV    Format = "osv"
	FormatJSON   Format = "json"
	FormatEmail  Format = "email"
)

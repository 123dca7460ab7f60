package couriermsg

import "time"

// The errands that see many reports. Each writes its answer to its output.
const (
	// QueueOfIssues replies with a newer cache, if it has one, also when it fails.
	QueueOfIssues Errand[To[Question], []byte] = "queue-of-issues"
	// QueueOfFiles reads Stored reports from its input, as JSON, in order of arrival.
	QueueOfFiles Errand[Question, None] = "queue-of-files"
)

// Question asks for the reports that are closest to one report, or else for the inbox.
type Question struct {
	ReportID string
	// Query is the worker's, and the answer is for the worker. Cache is an earlier errand's. Root reads none of them.
	Query, Cache []byte

	Format   InboxFormat
	Currency string
}

// InboxFormat says where the inbox goes. The zero value is a table for a terminal.
type InboxFormat string

// The formats.
const (
	InboxJSON InboxFormat = "json"
	InboxCSV  InboxFormat = "csv"
	InboxHTML InboxFormat = "html"
	// InboxNote keeps it in a note on tracker.inbox_issue.
	InboxNote InboxFormat = "post"
)

// Stored is what a directory holds of one report. Root read the files, and did not parse them.
type Stored struct {
	ID   string
	Time time.Time
	// Advisory is advisory.json. Without one, Dossier is dossier.json. Failure is the file tracker's notice.
	Advisory, Dossier, Failure []byte
	Reruns                     map[string][]byte // the file tracker's other proofs and its costs, by extension
}

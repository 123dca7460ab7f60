package backtest

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode"

	"triagebox/internal/text"
	"triagebox/internal/tracker"
)

// Truth is what a report turned out to be.
type Truth string

// The truths. A case whose truth is Unknown is left out.
const (
	Valid   Truth = "valid"
	Invalid Truth = "invalid"
	Unknown Truth = "unknown"
)

// outcomeWords are spelled as plain leaves them. A duplicate may be of a true report or of a false one.
var outcomeWords = map[Truth][]string{
	Valid: {"valid", "confirmed", "likely", "real", "true", "truepositive", "tp", "yes", "accepted", "triaged", "fixed", "resolved", "vulnerable"},
	Invalid: {
		"invalid", "notapplicable", "false", "falsepositive", "fp", "no", "rejected", "dismissed", "spam", "informative", "notreproducible",
		"notvulnerable", "invented", "intended", "unreachable", "outofscope", "alreadyfixed",
	},
	Unknown: {"", "unknown", "duplicate", "needsreview", "needsinformation", "needsmoreinfo", "open", "new", "pending"},
}

func truthOf(outcome string) (Truth, error) {
	for truth, words := range outcomeWords {
		if slices.Contains(words, plain(outcome)) && !isTick(outcome) {
			return truth, nil
		}
	}
	return "", fmt.Errorf("the outcome %.60q is not known: write valid or invalid, or unknown to leave the case out", outcome)
}

// isTick says that an outcome is only a sign such as ✗, which plain would take for an empty cell.
func isTick(outcome string) bool {
	return plain(outcome) == "" && strings.ContainsFunc(outcome, unicode.IsSymbol)
}

// plain keeps the letters and digits, in lower case.
func plain(s string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, s)
}

// Case is a past report with its known outcome.
type Case struct {
	// Report is a file, or an id in the tracker.
	Report  string    `json:"report"`
	Truth   Truth     `json:"truth"`
	Arrived time.Time `json:"arrived,omitzero"`
	// Ref, Source and Target replace the command's flags of those names.
	Ref    string `json:"ref,omitzero"`
	Source string `json:"source,omitzero"`
	Target string `json:"target,omitzero"`

	line  int
	hints tracker.Hints
	// undated is set if the table has a place for the date, and this case has none.
	undated bool
}

// The columns, and the headings of each, the best first.
const (
	reportColumn = iota
	outcomeColumn
	arrivedColumn
	refColumn
	sourceColumn
	targetColumn
)

var headings = [...][]string{
	reportColumn:  {"report", "reportfile", "file", "filename", "path", "issue", "issueid", "iid", "reportid", "id"},
	outcomeColumn: {"outcome", "knownoutcome", "trueoutcome", "truth", "expected", "expectedverdict", "verdict", "resolution", "result", "label", "status"},
	arrivedColumn: {
		"arrived", "arrivedat", "received", "receivedat", "datereceived", "reported", "reportedat", "submitted", "submittedat",
		"created", "createdat", "createdatutc", "opened", "date",
	},
	refColumn:    {"commit", "ref"},
	sourceColumn: {"sourcedir"},
	targetColumn: {"triagetarget"},
}

// row is a line of the table, with its cells in the order of the columns.
type row struct {
	line  int
	cells [len(headings)]string
}

// ReadCases reads a table as a spreadsheet saves it. order settles dates such as 01/02/2026, and may be empty.
// The error names every faulty line.
func ReadCases(data []byte, order DateOrder) (cases []Case, err error) {
	content, err := text.Decode(data)
	if err != nil {
		return nil, errors.New("it is not text: save the sheet as CSV")
	}
	rows, dated, err := readRows(content)
	if err != nil {
		return nil, err
	}
	var faults []error
	seen := map[[5]string]int{}
	if order == "" {
		order = orderIn(rows)
	}
	for _, r := range rows {
		c := Case{Report: r.cells[reportColumn], Ref: r.cells[refColumn], Source: r.cells[sourceColumn], Target: r.cells[targetColumn], line: r.line}
		c.Truth, err = truthOf(r.cells[outcomeColumn])
		switch date := r.cells[arrivedColumn]; {
		case c.Report == "" && (err != nil || c.Truth == Unknown): // a remark or a sum
			continue
		case c.Report == "":
			err = errors.New("it names no report")
		case err == nil && c.Truth != Unknown && date != "":
			c.Arrived, err = parseDate(date, order)
		default:
			c.undated = dated
		}
		same := [...]string{c.Report, c.Arrived.String(), c.Ref, c.Source, c.Target}
		if err == nil && c.Truth != Unknown {
			if seen[same] = cmp.Or(seen[same], r.line); seen[same] != r.line {
				err = fmt.Errorf("it is the case of line %d again, and would count twice: keep one", seen[same])
			}
		}
		if cases = append(cases, c); err != nil {
			faults = append(faults, fmt.Errorf("line %d: %w", r.line, err))
		}
	}
	return cases, joinFaults(faults)
}

func joinFaults(faults []error) error {
	const shown = 10
	if more := len(faults) - shown; more > 0 {
		faults = append(faults[:shown], fmt.Errorf("and %d more", more))
	}
	return errors.Join(faults...)
}

// readRows takes the first separator under which some line is a header.
func readRows(content string) (rows []row, dated bool, err error) {
	for _, separator := range ",;\t|" {
		reader := csv.NewReader(strings.NewReader(content))
		reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
		var header []string
		var places [len(headings)]int
		for {
			cells, err := reader.Read()
			switch _, faulty := errors.AsType[*csv.ParseError](err); {
			case header != nil && errors.Is(err, io.EOF):
				return rows, places[arrivedColumn] >= 0, nil
			case header != nil && faulty:
				return nil, false, fmt.Errorf("%w; save the sheet as CSV again", err)
			case faulty:
				continue
			case header == nil && err == nil:
				if places = placesIn(cells); places[reportColumn] >= 0 && places[outcomeColumn] >= 0 {
					header = cells
				}
				continue
			}
			if err != nil {
				break
			}
			if !slices.Equal(cells, header) {
				line, _ := reader.FieldPos(0)
				rows = append(rows, rowOf(line, cells, places))
			}
		}
	}
	return nil, false, errors.New(`no line is a header: the table needs the columns "report" and "outcome", and should have "arrived"`)
}

func placesIn(header []string) (places [len(headings)]int) {
	for column, names := range headings {
		places[column] = -1
		for i := 0; i < len(names) && places[column] < 0; i++ {
			places[column] = slices.IndexFunc(header, func(cell string) bool { return plain(cell) == names[i] })
		}
	}
	return places
}

func rowOf(line int, cells []string, places [len(headings)]int) row {
	r := row{line: line}
	for column, at := range places {
		if at >= 0 && at < len(cells) {
			r.cells[column] = strings.TrimSpace(cells[at])
		}
	}
	return r
}
